site_name: trialwise
strict: true
hooks: [mkdocs_hooks.py]

theme:
  name: material
  font: false # The site makes no network request.
  features: [navigation.footer, navigation.sections, search.highlight, toc.integrate]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: white }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black }

extra_css: [site.css]

extra:
  polyfills: [iframe-worker.js] # Written by the hooks, in place of one from a CDN.

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - offline
  - mkdocstrings:
      custom_templates: docs/.templates
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - recipes.md
  - Your trials:
      - input.md
      - native.md
      - metrics.md
      - commands.md
      - reports.md
  - Questions:
      - decisions.md
      - scores.md
      - curves.md
      - fidelity.md
  - Choosing and running trials:
      - planning.md
      - sequential.md
      - runs.md
      - adaptive.md
      - hunt.md
  - Toolkit:
      - bayes.md
      - distributions.md
  - Evidence:
      - methods.md
      - limits.md
      - calibration.md
      - speed.md
      - glossary.md
      - bibliography.md
  - API:
      - reference.md
      - api/analysis.md
      - api/frames.md
      - api/runs.md
      - api/bayes.md
      - api/distributions.md
  - Project:
      - changelog.md
      - architecture.md
      - contributing.md
