site_name: ccm
site_description: A modelling language for constrained conditional models
use_directory_urls: false  # So that the site also opens from a folder.
exclude_docs: "*.py"
hooks: [docs/site_hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # Pygments knows the language.

nav:
  - README.md
  - tutorial.md
  - Guides:
      - guides/solving.md
      - guides/tagging.md
      - guides/matching.md
      - guides/language-models.md
      - guides/explaining.md
      - guides/training.md
      - guides/weak-supervision.md
      - guides/csi.md
      - guides/networks.md
  - Reference:
      - reference/language.md
      - reference/models.md
      - reference/gallery.md
      - reference/data-files.md
      - reference/python.md
      - reference/command-line.md
  - results.md
  - Development: [CONTRIBUTING.md, ARCHITECTURE.md]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            filters: ["!^_", "!^(names|rule|accepts)$"]
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
