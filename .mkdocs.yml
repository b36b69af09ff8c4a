# The manual as a site that needs no network: zensical build --strict -f .mkdocs.yml
site_name: dnest
site_description: Nested cross-validation as an explicit, audited Dask graph
site_dir: .site
use_directory_urls: false  # so that the pages also open as files

validation:
  invalid_links: true
  invalid_link_anchors: true

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - Coming from scikit-learn: from-scikit-learn.md
  - Statistics:
      - method.md
      - folds.md
      - metrics.md
      - intervals.md
      - searches.md
      - questions.md
  - Use:
      - api.md
      - command-line.md
      - files.md
      - table-checks.md
      - presets.md
      - final-model.md
      - polygenic.md
      - clumping.md
      - penalized-scores.md
      - graph.md
      - report.md
      - store.md
      - clusters.md
  - Look-up:
      - speed.md
      - sweeps.md
      - limits.md
      - reference.md
  - Project:
      - design.md
      - contributing.md
      - changelog.md
