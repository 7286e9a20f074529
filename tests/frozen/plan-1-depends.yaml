version: 1
modules:
  app:
    ir: |
      define i32 @main() {
        ret i32 0
      }
    depends: [plan-1.yaml, "*.json"]
outputs:
  - {module: app, file: app.ll, depends: plan-1.yaml}
