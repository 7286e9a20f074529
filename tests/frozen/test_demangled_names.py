"""A plan takes demangled names, but a name that could be C's means only itself."""

from tests.project import returning


def test_a_plan_names_a_symbol_as_its_source_does(project):
    project.write("a.ll", returning("_ZN3geo4areaEv") + returning("_Z3runi"))
    project.plan("""
        modules: {app: a.ll}
        expect: [{module: app, defines: ["geo::area", "geo::*", "run(int)"], absent: [run]}]
    """)
    assert project.run().status == 0
