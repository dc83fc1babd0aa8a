"""As a kernel's PYTHONSTARTUP, this draws each figure coarsely and for the page alone, and leaves its PDF, SVG and PNG files empty.

``make book`` draws those of every chapter, and test_site.py checks them.
"""


def prepare():
    from bbb_experiments.presentation import Figure

    def coarsely(self, suffix, profile, dpi=None, render=Figure.render):
        self.figure.set_layout_engine("none")
        return render(self, suffix, profile, 30) if dpi else b""

    Figure.render = coarsely


prepare()
del prepare  # this runs among the notebook's names
