project:
  type: website

website:
  title: pycausal_iv
  page-navigation: true
  sidebar:
    style: docked
    contents:
      - index.qmd
      - first-analysis.qmd
      - finding-instruments.qmd
      - divvae.qmd
      - graphs.qmd
      - r-baselines.qmd
      - studies.qmd
      - reference.qmd

format:
  html:
    theme: default
    css: site.css
    toc: false
    grid:
      body-width: 900px
      margin-width: 150px
    code-overflow: wrap
    html-math-method: plain
    fig-format: svg

jupyter: python3
execute:
  warning: false
  daemon: false
