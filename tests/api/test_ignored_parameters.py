import pytest


@pytest.mark.parametrize(
    ("path", "warning"),
    [
        (
            "findings?severty=critical",
            '299 - "Ignored the unknown parameter severty. Did you mean severity?"',
        ),
        ("nodes?a%0D%0A%22=1&limit=1", '299 - "Ignored the unknown parameter a%0D%0A%22."'),
        ("findings?severity=critical&limit=5&selector=", None),
    ],
)
def test_a_misspelt_filter_keeps_the_answer_and_is_named(db, api, path, warning):
    response = api.client.get(f"/api/v1/{path}")
    assert (response.status_code, response.headers.get("Warning")) == (200, warning)
