site_name: paretolearn
site_description: The whole trade-off between a model's error and its cost, from one fit.
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Start: index.md
  - Microcontrollers: devices.md
  - Sensors: sensors.md
  - Sounds: sounds.md
  - Events: events.md
  - Windows and streams in C: streams.md
  - Convolutional models in C: convolutions.md
  - Bytes: bytes.md
  - Numbers: numbers.md
  - Anomalies: anomalies.md
  - Text: text.md
  - Teachers: teachers.md
  - Decisions: decisions.md
  - Explaining: explaining.md
  - Scorecards: scorecards.md
  - Next month: monitoring.md
  - Columns: columns.md
  - Learners: classes.md
  - Multi-label targets: labels.md
  - Files: files.md
  - Exporting a model: export.md
  - The command line: cli.md
  - The report: report.md
  - Comparing methods: compare.md
  - Long runs: long-runs.md
  - Storage: storage.md
  - API: api.md
  - The papers:
      - IBEA-DF: ibea-df.md
      - MOEA/D-SPAR: moead-spar.md
  - Benchmarks:
      - Protocol, papers and scale: benchmarks.md
      - Microcontrollers: benchmarks-devices.md
      - Bytes, text and exports: benchmarks-bytes.md
      - Teachers: benchmarks-teachers.md
      - Sensors: benchmarks-sensors.md
      - Sounds: benchmarks-sounds.md
      - Events: benchmarks-events.md
      - Numbers: benchmarks-numbers.md
      - Anomalies: benchmarks-anomalies.md
      - Columns: benchmarks-columns.md
      - Learners: benchmarks-codes.md
      - The data: data.md
  - Glossary: glossary.md
  - Architecture: architecture.md
markdown_extensions:
  - tables
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
validation:
  anchors: warn
