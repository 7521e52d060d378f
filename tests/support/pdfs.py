"""Real PDFs, made by pypdf."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def _names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def pdf(*pages, **encryption):
    """Each page is its text, or the bytes of its drawing commands."""
    writer = PdfWriter()
    font = _names(
        Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding"
    )
    for content in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        if isinstance(content, str):
            lines = "".join(f"({line}) Tj T* " for line in content.splitlines())
            content = f"BT /F 10 Tf 12 TL 50 750 Td {lines}ET".encode("cp1252")
        stream.set_data(content)
        page[NameObject("/Resources")] = _names(Font=_names(F=font))
        page.replace_contents(stream.flate_encode())
    if encryption:
        writer.encrypt(algorithm="AES-256", **encryption)
    writer.write(file := io.BytesIO())
    return file.getvalue()
