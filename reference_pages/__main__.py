from reference_pages.pages import PAGES

for path, current in PAGES.items():
    path.write_text(current(path.read_text("utf-8")), "utf-8")
