def test_files_are_paged_in_order_and_filtered(client):
    def paths(**query):
        return [file["path"] for file in client.get("/api/files", query_string=query).json["files"]]

    everything = paths()
    assert everything[:3] == ["three.mp4", "brick.png", "ihc.png"] and len(everything) == 9
    assert paths(limit=4) + paths(offset=4) == everything
    assert paths(kind="video") == paths(source="films") == ["three.mp4"]
    assert paths(contains="R BIKE") == ["things/motor bike.jpg"]
    assert client.get("/api/files?limit=1001").status_code == 400


def test_a_video_has_shots_and_a_photograph_none(client):
    film, photograph = client.get("/api/files?limit=2").json["files"]
    shots = client.get(f"/api/frames/{film['frame']}/shots").json["shots"]
    assert [(shot["start"], shot["end"]) for shot in shots] == [(0, 2), (2, 4), (4, 6)]
    assert all(shot["start"] <= time < shot["end"] for shot in shots for time in shot["times"])
    assert {client.get(shot["thumbnail"], buffered=True).status_code for shot in shots} == {200}
    assert client.get(f"/api/frames/{film['frame']}/shots?offset=2").json["shots"] == shots[2:]
    assert client.get(f"/api/frames/{photograph['frame']}/shots").json["shots"] == []


def test_only_the_page_s_own_files_are_served(client):
    assert client.get("/static/main.js", buffered=True).mimetype == "text/javascript"
    for name in ("../templates/report.html", "missing.js", "%00.js", "x" * 5000 + ".js"):
        assert client.get(f"/static/{name}").status_code == 404
