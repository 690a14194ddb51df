# The project's own pinned tools. Set up with: make lint && .venv/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, language: system, types: [python], entry: .venv/bin/ruff check --fix}
      - {id: format, name: format, language: system, types: [python], entry: .venv/bin/ruff format}
      - {id: mypy, name: mypy, language: system, files: ^src/, pass_filenames: false, entry: .venv/bin/mypy}
      - {id: imports, name: imports, language: system, files: ^src/, pass_filenames: false, entry: .venv/bin/lint-imports}
      - id: pipelines
        name: compiled pipelines
        language: system
        files: ^(components|pipelines)/
        pass_filenames: false
        entry: .venv/bin/python -m pipelines
