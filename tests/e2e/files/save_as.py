"""Saves the CSV on standard input again, as people's tools do, and writes it to standard output.

usage: save_as.py FORM, where FORM is a Python codec or one of the functions below
"""

import csv
import io
import sys
import zipfile

import openpyxl


def sheet(book, rows, title="Sheet"):
    added = book.create_sheet(title)
    for row in rows:
        added.append([int(cell) if cell.isdigit() and cell[0] != "0" else cell for cell in row])
    return added


def saved(book):
    del book["Sheet"]
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def xlsx(rows):
    book = openpyxl.Workbook()
    sheet(book, rows, "내역")
    return saved(book)


def xlsx_with_titles(rows):
    book = openpyxl.Workbook()
    sheet(book, [], "빈 시트")
    sheet(book, [["", "3월 내역"], [], *[["", *row] for row in rows]], "내역")
    return saved(book)


def xlsx_twice(rows):
    book = openpyxl.Workbook()
    sheet(book, rows, "3월")
    sheet(book, rows, "4월")
    return saved(book)


def xlsx_with_zeros(rows):
    book = openpyxl.Workbook()
    for (cell,) in sheet(book, rows, "내역")["A2:A3"]:
        cell.number_format = "00000"
    return saved(book)


def xlsx_that_expands(rows):
    file = io.BytesIO(xlsx(rows))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (65 << 20))
    return file.getvalue()


def semicolons_in_capitals(rows):
    lines = [[cell.upper() for cell in rows[0]], *rows[1:]]
    return "".join(";".join(line) + "\r\n" for line in [["Export"], *lines]).encode()


text = sys.stdin.buffer.read().decode()
form = globals().get(sys.argv[1])
sys.stdout.buffer.write(
    form(list(csv.reader(text.splitlines()))) if form else text.encode(sys.argv[1])
)
