import os

from tejun import task


@task
def act(name):
    """Adds its name to acted.txt. The process dies there if $DIE_AT is that name."""
    with open("acted.txt", "a") as file:
        print(name, file=file)
    if os.environ.get("DIE_AT") == name:
        os._exit(9)
    return {"name": name}


@task
def sign_in(key):
    act("sign_in")
    return {"header": f"Bearer {key}"}
