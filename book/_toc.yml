format: jb-book
root: index.ipynb
parts:
  - caption: The method
    numbered: 1
    chapters:
      - file: method.ipynb
      - file: reparameterisation.ipynb
  - caption: The paper's results
    numbered: 1
    chapters:
      - file: classification.ipynb
      - file: pruning.ipynb
      - file: regression.ipynb
      - file: bandits.ipynb
      - file: unsaid.ipynb
  - caption: Additions to the paper
    numbered: 1
    chapters:
      - file: calibration.ipynb
      - file: true-posterior.ipynb
      - file: own-model.ipynb
  - caption: Appendices
    chapters:
      - file: protocol.md
      - file: speed.ipynb
      - file: rerunning.ipynb
      - file: api.md
      - file: bibliography.md
