import pytest

from perbite_core import InputRefused, Settings, load_settings


def configured(tmp_path, text, profile=None):
    (tmp_path / "settings.toml").write_text(text)
    return load_settings(profile, tmp_path / "settings.toml")


def test_each_profile_names_its_models():
    names = {
        p: [spec.name for spec in load_settings(p).models()] for p in ("fast", "paper", "depth")
    }
    assert names == {
        "fast": ["sam2", "prior"],
        "paper": ["sam3", "prior", "hunyuan3d", "moge"],
        "depth": ["sam3", "prior", "moge"],
    }


@pytest.mark.parametrize("profile", ["fast", "paper", "depth"])
def test_settings_made_directly_follow_their_profile_too(profile):
    assert Settings(profile=profile) == load_settings(profile)
    with pytest.raises(InputRefused, match="no profile"):
        Settings(profile=profile[1:])


def test_a_file_changes_a_profile_and_mixes_back_ends(tmp_path):
    text = 'repeats = 3\n[segmenter]\nname = "sam2"\n[shape]\nvariant = "2mini"'
    settings = configured(tmp_path, text, "paper")
    assert (settings.segmenter.name, settings.shape.variant, settings.repeats) == (
        "sam2",
        "2mini",
        3,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeets = 3", "Did you mean repeats"),
        ('[segmenter]\nwieghts = "x"', r"segmenter\.wieghts.*Did you mean weights"),
        ('[shape]\nname = "nerf"', "hunyuan3d"),
        ("repeats = 0", "repeats"),
        ('profile = "best"', "fast, paper, depth"),
        ('scale = "moge"', "--profile paper"),
        ("repeats =", "TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputRefused, match=message):
        configured(tmp_path, text)
