"""The HTML report. Its markup is templates/report.html.j2; templates/page/ has the rest."""
