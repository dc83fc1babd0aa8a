"""As a kernel's PYTHONSTARTUP, this adds the stand-in device, and cuts the runs of ``smoke`` shorter still.

The stand-in is slow, and a tensor on the wrong device shows in a run's first epochs. The tests of the experiments run
``smoke`` at its own length.
"""


def prepare():
    import os
    import sys

    sys.path.append(os.path.dirname(os.environ["PYTHONSTARTUP"]))
    __import__("stand_in")
    __import__("drawing_once")
    from bbb_experiments import bandit, mnist, nuts, regression

    mnist.plans.SCALES["smoke"].update(epochs=2, train_size=512)
    regression.plans.SCALES["smoke"].update(epochs=2, batch_size=200)
    bandit.plans.SCALES["smoke"].update(steps=20, updates=2)
    nuts.settings.SCALES["smoke"].update(epochs=2)


prepare()
del prepare  # this runs among the notebook's names
