from rules.private.write_reference import PAGE, reference


def test_the_reference_is_up_to_date():
    assert PAGE.read_text() == reference(), "run: tools/python rules/private/write_reference.py"
