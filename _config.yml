title: Weight Uncertainty in Neural Networks, Reproduced
author: The bbb contributors
copyright: "2026"
only_build_toc_files: true

# Put the address of your GitHub repository here and run `make notebooks`: the Colab, Binder and source buttons appear,
# and each notebook learns where to install the package from. If it is empty, the workflow on GitHub fills it in for the
# site, which then has every button but Colab's.
repository:
  url: ""
  branch: main
  path_to_book: book

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: https://mybinder.org
  colab_url: https://colab.research.google.com

execute:
  execute_notebooks: "off"  # papermill has run them by the time Sphinx reads them

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

html:
  baseurl: ""  # the site's address, for citations and downloaded notebooks; the workflow fills in that on GitHub Pages
  favicon: _static/favicon.svg
  extra_footer: >-
    Code and text are under the MIT licence. MNIST is by LeCun, Cortes and Burges, and Fashion-MNIST by Xiao, Rasul and
    Vollgraf. The Mushroom data were given to the UCI repository by Jeff Schlimmer, from the Audubon Society's field guide.

bibtex_bibfiles: [references.bib]

sphinx:
  local_extensions:
    chapter_links: book/_site/extensions
    exhibits: book/_site/extensions
    factory_defaults: book/_site/extensions
    footer_downloads: book/_site/extensions
    mentions: book/_site/extensions
    offline_mathjax: book/_site/extensions
    repository_buttons: book/_site/extensions
    rerun_links: book/_site/extensions
    search_first: book/_site/extensions
  recursive_update: true
  config:
    # In full, to leave out sphinx_thebe, which Jupyter Book would add: it puts a script error on every page.
    extensions: [
      jupyter_book, myst_nb, sphinx_book_theme, sphinx_comments, sphinx_copybutton, sphinx_design, sphinx_external_toc,
      sphinx_multitoc_numbering, sphinx_togglebutton, sphinxcontrib.bibtex,
      sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx.ext.viewcode,
      chapter_links, exhibits, factory_defaults, footer_downloads, mentions, offline_mathjax, repository_buttons,
      rerun_links, search_first,
    ]
    language: en_GB
    search_first:
      rerunning#on-a-gpu: [cuda, gpu, nvidia]
      reparameterisation: [reparameterisation, reparameterization, local reparameterisation, local reparameterization]
    autodoc_default_options: { members: true, exclude-members: "ordinary, before_loading, before_replicating, normalised, set_predict_request, set_score_request" }
    autodoc_preserve_defaults: true
    autodoc_inherit_docstrings: false
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    python_maximum_signature_line_length: 88
    bibtex_default_style: plain
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    nb_output_stderr: remove  # remarks on the machine, such as that one chapter waited for another's run
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    # The build is offline, so names from other packages have nothing to link to. Those like bbb.fit must resolve.
    nitpick_ignore_regex: [["py:.*", '(?!bbb\.\w+$).*']]
    html_context: { default_mode: auto }
    html_theme_options:
      navbar_persistent: []
      use_fullscreen_button: false
