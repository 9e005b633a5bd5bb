"""The shop's tasks. Of a task listed under `tools`, the model reads the name, parameters and docstring."""

from typing import TypedDict

from tejun import PermanentError, task


class Product(TypedDict):
    code: str
    name: str
    price: int
    in_stock: int


PRODUCTS = [
    Product(code="T1", name="Green tea (sencha), 100 g pack", price=1200, in_stock=14),
    Product(code="T2", name="Roasted tea (hojicha), 100 g pack", price=800, in_stock=0),
    Product(code="P1", name="Clay teapot", price=5400, in_stock=2),
]


@task
def search_products(word: str = "") -> list[Product]:
    """List the products whose English name contains a word, or all of them. Prices are in yen."""
    return [product for product in PRODUCTS if word.strip().lower() in product["name"].lower()]


@task
def get_product(code: str) -> Product:
    """Look up one product."""
    for product in PRODUCTS:
        if product["code"] == code:
            return product
    raise PermanentError(f"no product has the code {code}; search for it first")
