"""The `import` edge: small definitions are copied in for inlining, as PostgreSQL's JIT does it."""
