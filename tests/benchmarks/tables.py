"""Prints figures as the manual shows them, in Markdown."""


def print_table(headings: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name, cells in rows.items():
        print(f"| {' | '.join([name, *cells])} |")
