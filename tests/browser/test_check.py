from playwright.sync_api import expect

from tests.preview.checking import as_yaml, manifest

DROP = """(box, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.yaml"));
    box.dispatchEvent(new DragEvent("drop", {dataTransfer, cancelable: true}));
}"""


def test_a_change_can_be_pasted_or_dropped(tab, story):
    page = tab.open("/changes/")
    page.get_by_role("link", name="Check a change").click()
    box, answer = page.get_by_label("Paste, or drop files here"), page.locator("#answer")

    box.fill("replicas: 3")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(answer).to_contain_text("The pasted text holds a document with no kind")
    expect(box).to_have_value("replicas: 3")

    box.fill("")
    box.evaluate(DROP, as_yaml(manifest("fresh")).decode())
    expect(answer).to_contain_text("fresh starts on")
