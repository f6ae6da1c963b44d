"""Extracted functions, edited modules and edited lines."""


def test_a_reused_name_may_move_into_a_function(project):
    first = "for i in range(3): print(i)"
    report = project.check(
        [first, "for i in range(9): print(i)"],
        [first, "def count():\n    for i in range(9): print(i)\ncount()"],
    )
    assert report.verdict == "same"


def test_a_result_that_an_extracted_function_fails_to_hand_back_is_a_change(project):
    report = project.check(
        ["rows = [2, 1]; limit = 5", "rows = sorted(rows); limit = 7"],
        [
            "rows = [2, 1]; limit = 5",
            "def tidy(rows):\n    rows = sorted(rows); limit = 7\ntidy(rows)",
        ],
    )
    assert {d.variable for d in report.differences} == {"rows[0]", "rows[1]", "limit"}


def test_a_setting_in_a_class_is_compared(project):
    report = project.check("class Config: rate = 1", "class Config: rate = 2")
    assert report.text().endswith("Config.rate: 1 -> 2")


def test_a_write_in_place_is_traced_to_its_cell(project):
    cells = ["a = [1]", "b = a", "a[0] = %d", "c = 1"]
    report = project.check(*([cell.replace("%d", n) for cell in cells] for n in "23"))
    assert {d.variable: d.cell.position for d in report.differences} == {"a[0]": 3, "b[0]": 3}


def test_edited_lines_that_never_ran_are_listed(project):
    code = [
        """
        def sign(x):
            "A docstring."
            if x < 0:
                return -N
            return N - N
        doc = sign.__doc__, sign(3)
        """,
        "%%time\nif not doc:\n    !echo {doc} N\nelse:\n    !echo {doc[1]} N > /dev/null",
        "later = lambda: N\nx = 0 if doc else N",
        "def unused(x=N):\n    return x",
    ]
    report = project.check(*([cell.replace("N", n) for cell in code] for n in "12"))
    assert report.verdict == "unchecked", report
    places = [(line.cell.position, line.line) for line in report.unrun]
    assert places == [(1, 5), (2, 3), (3, 1), (3, 2), (4, 2)]
    assert "Edited but never ran: c1 line 5: return -2;" in report.text(handles=True)


def test_an_edited_function_still_closes_its_files_and_runs_in_workers(project):
    code = """
    import joblib
    def save(n):
        file = open(f"{n}.txt", "w")
        file.write(str(%s))
    def both():
        save(0)
        return joblib.Parallel(2)(joblib.delayed(square)(n) for n in [1]), open("0.txt").read()
    def square(n):
        result = %s
        return result
    text = both()
    """
    report = project.check(code % ("n + n", "n * n"), code % ("2 * n", "n ** 2"))
    assert (report.verdict, report.unrun) == ("same", ()), report


def test_each_side_sees_its_own_version_of_an_edited_file(project, sandbox):
    helper = project.folder / "helper.py"
    helper.write_text("def f(): return 9\n")
    files = {
        str(helper): ("def f(): return 1\n", "def f(): return 2\ndef g():\n    return 3\n"),
        str(project.folder / "new" / "unread.txt"): (None, "text"),
    }
    report = project.check("import helper, os\nx = helper.f(), os.path.isdir('new')", files=files)
    assert [(d.before, d.after) for d in report.differences] == [("1", "2"), ("False", "True")]
    assert [(line.file, line.line) for line in report.unrun] == [
        ("helper.py", 3),
        ("unread.txt", 1),
    ]
    assert [path.name for path in project.folder.iterdir()] == ["helper.py"]
    assert helper.read_text() == "def f(): return 9\n"


def test_an_edited_file_that_is_read_outside_the_copy_leaves_it_unchecked(project, copy):
    helper = project.folder / "helper.py"
    helper.write_text("x = 1")
    code = f"import sys; sys.path.insert(0, {str(project.folder)!r})\nfrom helper import x"
    assert project.check(code, files={str(helper): ("x = 1", "x = 2")}).verdict == "unchecked"
