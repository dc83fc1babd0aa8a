"""As a kernel's PYTHONSTARTUP, this adds the stand-in device, and spares a chapter the work that other tests repeat.

The stand-in is slow, and a tensor on the wrong device shows in a run's first epochs. So the runs of ``smoke`` are cut
shorter still, and a figure is drawn only for the page. The tests of the experiments run ``smoke`` at its own length,
and under nbval a chapter draws every file.
"""


def prepare():
    import os
    import sys

    sys.path.append(os.path.dirname(os.environ["PYTHONSTARTUP"]))
    __import__("stand_in")
    from bbb_experiments import bandit, mnist, regression
    from bbb_experiments.presentation import Figure

    mnist.plans.SCALES["smoke"].update(epochs=2)
    regression.plans.SCALES["smoke"].update(epochs=2, batch_size=100)
    bandit.plans.SCALES["smoke"].update(steps=20, updates=2)
    render = Figure.render
    Figure.render = lambda self, suffix, profile, dpi=None: render(self, suffix, profile, dpi) if dpi else b""


prepare()
del prepare  # this runs among the notebook's names
