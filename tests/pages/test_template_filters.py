from django.template import Context, Template


def test_shortened_text_is_escaped_exactly_once():
    template = Template('{% load ui %}{{ parts|join:" "|shorten:12 }} {{ parts.0|shorten:3 }}')
    assert template.render(Context({"parts": ["<b>c", "and more"]})) == "&lt;b&gt;c … &lt;b…"
