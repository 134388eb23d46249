"""The guard reads its settings from the base, even where they are wrong."""


def test_a_bad_glob_in_the_settings_is_an_error_that_a_person_can_mend(sketch):
    sketch.put("b2m.toml", 'protected = ["b2m.toml", "[z-a]"]\n')
    assert '"[z-a]" is not a valid glob' in sketch.says("verify", exits=1)
    sketch.commit()
    sketch.put("b2m.toml", 'protected = ["b2m.toml", "[a-z]"]\n')
    sketch.run("check-immutability", "--allow-amendments")
