"""What a report holds, read with no browser."""

import base64
import html
import json
import re

import cv2
import numpy as np


def section(path, name):
    return re.search(f'<(?:section|header) id="{name}".*?</(?:section|header)>', path.read_text("utf-8"), re.S)[0]


def words(path, name="answer"):
    return " ".join(html.unescape(re.sub("<.*?>", " ", section(path, name))).split())


def rows(path, name):
    """Each by its headings. A picture is in grey."""
    text = section(path, name)
    headings = [html.unescape(each) for each in re.findall("<th [^>]*>(.*?)</th>", text.partition("</thead>")[0])]
    lines = [line for body in re.findall("<tbody>(.*?)</tbody>", text, re.S) for line in body.split("<tr")[1:]]
    return [dict(zip(headings, map(_cell, line.split("<td>")[1:]), strict=True)) for line in lines]


def _cell(text):
    return decoded(text) if text.startswith("<img") else html.unescape(text)


def decoded(source, how=cv2.IMREAD_GRAYSCALE):
    return cv2.imdecode(np.frombuffer(base64.b64decode(re.search(r"base64,([\w+/=]+)", source)[1]), np.uint8), how)


def middle(picture):
    return picture[picture.shape[0] // 2, picture.shape[1] // 2]


def map_data(path):
    return json.loads(re.search('id="map-data">(.*?)</script>', path.read_text("utf-8"), re.S)[1])
