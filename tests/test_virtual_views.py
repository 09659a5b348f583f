"""Virtual views, against real renderings of the same heads."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from odvlab.datasets.rendered import CROP
from odvlab.geometry.camera import BACKGROUND
from odvlab.geometry.heads import Light, make_head, mean_head
from odvlab.geometry.virtual_views import virtual_views


def outline(head, camera):
    seen = np.zeros(camera.shape, dtype=bool)
    seen.flat[camera.look(head).pixels] = True
    return seen


@pytest.mark.parametrize("turn", [{"yaw": -30}, {"yaw": 15}, {"yaw": 30}, {"pitch": 20}])
def test_a_virtual_view_is_nearer_to_the_real_one_than_the_frontal_picture_is(turn):
    target, heads = replace(CROP, **turn), [make_head(person) for person in range(4)]
    frontal, real = (np.array([each.photograph(head, Light()) for head in heads]) for each in (CROP, target))
    assert abs(virtual_views(frontal, CROP, target) - real).mean() < 0.7 * abs(frontal - real).mean()


@pytest.mark.parametrize("yaw", [-30, 30])
def test_no_frontal_cheek_or_ear_stays_behind(yaw):
    head, target = mean_head(), replace(CROP, yaw=yaw)
    vacated = outline(head, CROP) & ~outline(head, target)
    (virtual,) = virtual_views(CROP.photograph(head, Light())[None], CROP, target)
    assert vacated.sum() > 100
    np.testing.assert_allclose(virtual[vacated], BACKGROUND)


@pytest.mark.parametrize("yaw", [-45, 15, 30])
def test_no_background_shows_through_the_turned_head(yaw):
    head, target = mean_head(), replace(CROP, yaw=yaw)
    (virtual,) = virtual_views(outline(head, CROP)[None], CROP, target)
    np.testing.assert_allclose(virtual, outline(head, target))


def test_the_same_camera_gives_the_face_back():
    camera = replace(CROP, yaw=15, shape=(48, 40))
    images = np.random.default_rng(0).random((2, 48, 40))
    face = ndimage.binary_erosion(outline(mean_head(), camera), iterations=3)
    np.testing.assert_allclose(virtual_views(images, camera, camera)[:, face], images[:, face], atol=1e-9)


def test_pictures_must_fit_the_camera():
    with pytest.raises(ValueError, match="source camera takes images"):
        virtual_views(np.ones((1, 32, 32)), CROP, CROP)
    with pytest.raises(ValueError, match="too little of the head"):
        virtual_views(np.ones((1, 64, 64)), replace(CROP, centre=(9, 9)), CROP)
