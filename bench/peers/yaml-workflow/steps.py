import itertools
import time

_waits = itertools.count(1)


def add_one(x, last):
    return _told(int(x) + 1, last)


def wait(last):
    time.sleep(0.05)
    return _told(next(_waits), last)


def _told(number, last):
    if number == int(last):
        print("total:", number)
    return number
