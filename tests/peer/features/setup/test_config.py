def test_settings_change_one_at_a_time_and_keep_the_files_comments(laptop):
    laptop.configure("\ufeff# mine\r\n[trust]\r\nmcp = ['own']  # careful\r\n")

    laptop.run("config", "set", "trust.inject", "this")
    laptop.run("config", "set", "trust.search", '["own", "space:team"]')
    laptop.run("config", "set", "documents.automatic", "false")

    settings = laptop.json("config")["settings"]
    assert [settings[f"trust.{name}"] for name in ("mcp", "inject", "search")] == [
        ["own"],
        ["this"],
        ["own", "space:team"],
    ]
    assert settings["documents.automatic"] is False
    assert "# careful" in (laptop.data / "settings.toml").read_text()
    assert "bool" in laptop.run("config", "set", "documents.automatic", "perhaps", check=False).stderr
    assert "no setting" in laptop.run("config", "set", "trust.injekt", "own", check=False).stderr
    assert laptop.json("config", "unset", "trust.mcp")["settings"] == {"trust.mcp": ["all"]}
