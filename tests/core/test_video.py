"""Flat-coloured videos of a shrinking half ball, read by stand-in models."""

import json
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
import pytest

import perbite_ray
from perbite_core import InputRefused, query
from perbite_core.errors import Unmeasurable
from perbite_core.inputs import videos
from perbite_core.inputs.manifest import read_study
from perbite_core.records.blobs import Blob
from perbite_core.segmentation.video.frame_quality import STEP_S, FrameQuality, Visibility
from perbite_core.segmentation.video.stable_segments import (
    is_refill,
    stable_segments,
    states_between_bites,
)
from tests import drawn

HAND = None


@cache
def picture(radius_mm):
    food, plate = drawn.masks(drawn.camera_at(), radius_mm or 0)
    pixels = np.array([drawn.TABLE, drawn.PLATE, drawn.FOOD], np.uint8)[plate + 2 * food]
    if radius_mm is HAND:
        pixels[170:300, 260:] = drawn.HAND
    return pixels


OPTIONS = {
    "h264": {"preset": "superfast", "g": "8"},
    "hevc": {"preset": "superfast", "g": "8", "x265-params": "log-level=0"},
    "libsvtav1": {"preset": "12", "g": "8"},
    "libvpx-vp9": {"deadline": "realtime", "g": "8"},
}


def film(path, story, codec="h264", turns=0, mirrored=False, pixel_aspect=1):
    """Three seconds of each scene, at an uneven frame rate."""

    def coded(radius_mm):
        pixels = np.rot90(picture(radius_mm)[:, :: -1 if mirrored else 1], turns)
        return cv2.resize(pixels, None, fx=float(1 / pixel_aspect), fy=1)

    with av.open(path, "w") as video:
        stream = video.add_stream(codec, 10, OPTIONS.get(codec))
        stream.cctx.height, stream.cctx.width = coded(0).shape[:2]
        stream.cctx.pix_fmt = "yuv422p10le" if codec == "prores" else "yuv420p"
        stream.cctx.sample_aspect_ratio = pixel_aspect
        stream.set_display_rotation(-90 * turns, hflip=mirrored)
        for index, radius_mm in enumerate(story):
            for tenth in (0, 2, 3, 6, 10, 13, 17, 20, 21, 26):
                frame = av.VideoFrame.from_ndarray(coded(radius_mm), "rgb24")
                frame.pts, frame.time_base = 30 * index + tenth, Fraction(1, 10)
                video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return Blob.of_file(path)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {}),
        ("a.MOV", {"codec": "hevc", "turns": 1}),
        ("a.mov", {"turns": 3}),
        ("a.mp4", {"codec": "libsvtav1"}),
        ("a.mp4", {"codec": "libvpx-vp9"}),
        ("a.mov", {"codec": "prores"}),
        *(("a.mp4", {"mirrored": True, "turns": turns}) for turns in range(4)),
        ("a.mp4", {"pixel_aspect": Fraction(4, 3)}),
        ("a.mov", {"pixel_aspect": Fraction(4, 3), "turns": 1}),
    ],
    ids=str,
)
def test_a_clip_holds_its_own_frames_as_displayed_and_on_time(tmp_path, name, how):
    video = film(tmp_path / name, [50, HAND, 30], **how)
    frames = list(videos.frames(videos.Clip(video, 3.05, 4.5), 3.05, 4.5))
    assert [frame.time_s for frame in frames] == pytest.approx([3.2, 3.3, 3.6, 4.0, 4.3])
    assert cv2.absdiff(frames[0].displayed(1280), picture(HAND)).mean() < 4
    assert 8.6 < videos.duration_s(video) < 10


def test_a_playlist_is_not_followed(tmp_path):
    film(tmp_path / "real.mp4", [50])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(Unmeasurable, match="not an MP4 or MOV"):
        videos.duration_s(Blob.of_file(tmp_path / "list.mp4"))


def shares(*story):
    """Numbers are stable segments of 2 s with that share of food; sights last as long."""
    sights = [
        (one, 0.1) if isinstance(one, Visibility) else (Visibility.CLEAR, one)
        for one in story
        for _ in range(4)
    ]
    frames = [
        FrameQuality(n * STEP_S, visibility, 1, 1, share)
        for n, (visibility, share) in enumerate(sights)
    ]
    return states_between_bites(stable_segments(frames))


H, AWAY, FORK = Visibility.HAND, Visibility.LOST, Visibility.COVERED


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ((0.4, H, 0.36, FORK, 0.3), [0.4, 0.36, 0.3]),
        ((0.4, H, 0.4, H, 0.3), [0.4, 0.3]),
        ((0.4, AWAY, 0.38, H, 0.3), [0.4, 0.3]),
        ((0.4, H, 0.0, H, 0.4, H, 0.1, H, 0.3), [0.4, 0.3]),
        ((0.4, H, 0.2, H, 0.6), [0.4, 0.2, 0.6]),
        ((0.0, H, 0.4, H, 0.0), [0.4, 0.0]),
        ((0.4, H, FORK, FORK, FORK), [0.4, 0.1]),
    ],
    ids=["bites", "touched", "looked away", "lifted", "refilled", "served late", "fork left lying"],
)
def test_only_food_taken_or_added_makes_a_new_state(story, expected):
    states = shares(*story)
    assert [state.opening_share for state in states] == expected
    assert is_refill(*states[-2:]) == (expected[-1] > expected[-2])


def test_a_noisy_mask_on_a_lifted_plate_is_no_series_of_states():
    noise = [0.034, 0, 0.002, 0.005, 0.008, 0, 0, 0.049, 0.001, 0.017, 0.002]
    frames = [FrameQuality(n * STEP_S, Visibility.CLEAR, 1, 1, one) for n, one in enumerate(noise)]
    assert len(stable_segments(frames)) == 1


SKIN = {500: 0.08}


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ([(0.4, {})] * 6 + [(0.2, {})] * 6, [0.4, 0.2]),
        ([(0.4, SKIN)] * 6 + [(0.0, {})] * 6, [0.4, 0.0]),
        ([(0.4, {})] * 4 + [(0.2, SKIN)] * 16, [0.4]),
        ([(0.2, SKIN)] * 6 + [(0.4, {})] * 4, [0.4]),
        ([(0.4, {})] * 3 + [(0.1, {})] * 4 + [(0.4, {})] * 3, [0.4, 0.4]),
        ([(0.4, {})] * 3 + [(0.1, {})] + [(0.4, {})] * 3, [0.4]),
        ([(0.4, {})] * 3 + [(0.39, SKIN)] + [(0.4, {})] * 3, [0.4]),
        ([(0.4, {})] * 4 + [(0.6, {})] * 2 + [(0.4, {})] * 4, [0.4, 0.4]),
        ([(0.9, {})] + [(0.4, {})] * 6, [0.4]),
    ],
    ids=str.split("paused plain-eaten covered-last covered-first dip blip tint spike first-spike"),
)
def test_a_pause_parts_a_segment_and_no_covered_frame_is_chosen(story, expected):
    # The covered frames are the sharpest, as a plain shape's edge makes them.
    frames = [
        FrameQuality(n * STEP_S, Visibility.CLEAR, 2 - share, 1, share, colours)
        for n, (share, colours) in enumerate(story)
    ]
    chosen = [
        {story[round(time_s / STEP_S)][0] for time_s in segment.best_times_s(3)}
        for segment in stable_segments(frames)
    ]
    assert chosen == [{share} for share in expected]


def test_a_video_row_has_no_state_and_no_photos(tmp_path):
    for name in ("a.mp4", "a.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "m.csv").write_text(
        "item,state,image,video\nx,before,,a.mp4\ny,,,a.mp4\ny,after,a.jpg,\n"
    )
    with pytest.raises(InputRefused, match=r"(?s)row 2, column state.*row 4, column item"):
        read_study(tmp_path / "m.csv", 240)


def test_a_folder_of_videos_runs_with_and_without_bites_and_resumes(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    film(folder / "01_lunch.mp4", [HAND, 55, HAND, 45, HAND, 0, HAND, 45, HAND, 30, HAND])
    film(folder / "02_hidden.mp4", [HAND, HAND])
    (folder / "03_cut.mp4").write_bytes((folder / "01_lunch.mp4").read_bytes()[:5000])

    def run(bites):
        perbite_ray.run(
            folder, tmp_path / "run", 240, settings=drawn.stand_in_settings(bites=bites)
        )
        return query(tmp_path / "run", "FROM states").records()

    before, after, hidden, _, cut, _ = run(bites=False)
    assert (before["frame_time_s"] // 3, after["frame_time_s"] // 3) == (1, 9)
    # Of the stretch's six glimpses, two at each end are kept clear of.
    assert json.loads(before["evidence"])["views_used"] == 2
    assert (tmp_path / "run" / after["photo_path"]).exists()
    assert "no usable frame" in hidden["error"]
    assert "03_cut.mp4 is damaged" in cut["error"]

    states = run(bites=True)
    lunch = [(s["state"], s["frame_time_s"] // 3) for s in states if s["item"] == "01_lunch"]
    assert lunch in ([("0", 1), ("1", middle), ("2", 9)] for middle in (3, 7))
    bites = query(tmp_path / "run", "SELECT consumed_ml FROM pairs WHERE item = '01_lunch'").rows
    ((whole_ml,), *missing) = query(tmp_path / "run", "SELECT consumed_ml FROM intake").rows
    assert (len(bites), missing) == (2, [(None,), (None,)])
    assert bites[0][0] + bites[1][0] == pytest.approx(whole_ml)
    assert run(bites=True) == states


def test_a_bite_too_small_to_see_still_falls_between_the_first_and_last_states():
    first, last = shares(0.4, H, 0.395, H, 0.3, H, 0.298)
    assert max(first.best_times_s(3)) < 2
    assert min(last.best_times_s(3)) >= 12
