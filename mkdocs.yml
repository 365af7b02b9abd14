site_name: prostep
site_description: Multi-hop RAG that judges every step and backs out of the bad ones
use_directory_urls: false # so that the built site also opens from the disk

theme:
  name: material
  font: false # no request to a font service
  features: [content.code.copy, navigation.sections, navigation.top]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

# The hook adds README.md (as index.md), CONTRIBUTING.md and CHANGELOG.md, and appends any page that is not listed here.
hooks: [scripts/mkdocs_hooks.py]
nav:
  - Home: index.md
  - Use:
      - api.md
      - results.md
      - streaming.md
      - providers.md
      - llama-index.md
      - langchain.md
      - structured-answers.md
      - cli.md
      - files.md
      - evaluation.md
      - deployment.md
  - Train:
      - fine-tuning.md
      - training.md
  - benchmarks.md
  - reference.md
  - architecture.md
  - CONTRIBUTING.md
  - CHANGELOG.md

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false } # keywords that are passed on
            filters: ["!^_"]
            heading_level: 2
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
