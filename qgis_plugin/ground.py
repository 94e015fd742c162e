"""True sizes on the ground, which a CRS's own units may be far from."""

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsPointXY,
    QgsRectangle,
)


def size_m(box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> tuple[float, float]:
    """Width and height through the box's centre."""
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsCoordinateTransformContext())
    ruler.setEllipsoid("EPSG:7030")  # WGS 84
    x, y = box.center().x(), box.center().y()
    return (
        ruler.measureLine(QgsPointXY(box.xMinimum(), y), QgsPointXY(box.xMaximum(), y)),
        ruler.measureLine(QgsPointXY(x, box.yMinimum()), QgsPointXY(x, box.yMaximum())),
    )


def square_around(centre: QgsPointXY, side_m: float, crs: QgsCoordinateReferenceSystem) -> QgsRectangle:
    unit_x_m, unit_y_m = unit_m(centre, crs)
    return QgsRectangle.fromCenterAndSize(centre, side_m / unit_x_m, side_m / unit_y_m)


def unit_m(place: QgsPointXY, crs: QgsCoordinateReferenceSystem) -> tuple[float, float]:
    """How far one unit of x, and one of y, reach there."""
    probe = 1e-4 if crs.isGeographic() else 10
    width_m, height_m = size_m(QgsRectangle.fromCenterAndSize(place, probe, probe), crs)
    return width_m / probe, height_m / probe
