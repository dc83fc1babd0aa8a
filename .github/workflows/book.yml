name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    env:
      BBB_REQUIRE_TOOLS: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install LaTeX and Fashion-MNIST (the runner has a browser)
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends texlive-latex-base dataset-fashion-mnist
      - name: Install actionlint
        run: GOBIN="$HOME/.local/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: make lint
      - run: make book
        env:
          BBB_GITHUB: ${{ github.repository }}  # gives the site its own address and the repository's
      - run: make test
      - if: matrix.python == '3.11'
        uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # In the repository's settings, choose "GitHub Actions" as the source for Pages.
  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
