"""Flags and decisions in plain words."""

FLAGS = {
    "grazing_view": "The photo was taken from very low down.",
    "little_rim": "Less than half of a dish's rim is visible.",
    "food_cut_off": "The food reaches the edge of the photo.",
    "food_covered": "Cutlery, a napkin or a hand lies over the food.",
    "dish_not_measured": "A dish is visible, but could not be measured.",
    "dish_missing": "A dish that held food is gone from the later photo.",
    "dish_added": "The later photo has a dish of food that the earlier one lacks.",
    "different_meal": "The photos seem to be of two different meals.",
    "foods_mixed": "Foods were stirred together.",
    "food_grew": "There is more of one food afterwards, so two may have been confused.",
    "unfamiliar_food": "A food is unlike any that was weighed, so it is not calibrated.",
    "scales_disagree": "Two known sizes give different scales.",
    "diameter_of_other_shape": "A diameter was given, but no dish is round.",
    "tableware_unclear": "The dishes do not match the list of tableware.",
    "view_left_out": "One of several photos could not be used.",
    "refill": "There is more food afterwards than before.",
    "maybe_swapped": "Before and after may have been swapped.",
}
DECISIONS = {
    "accept": "accepted",
    "all_eaten": "all eaten",
    "untouched": "untouched",
    "share_eaten": "share eaten set",
    "exclude": "excluded",
    "swap": "before and after swapped",
    "same_meal": "confirmed as the same food",
    "outline": "outline corrected",
    "rename": "renamed",
    "inedible": "marked inedible",
}


def flag_in_words(flag: str) -> str:
    return FLAGS.get(flag) or f"It is flagged: {flag.replace('_', ' ')}."
