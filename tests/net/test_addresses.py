import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.net.settings import Network
from envgen.util.credentials import Address, with_logins_escaped
from envgen.util.quoting import redact

PASSWORDS = [
    "s3cret", "a/b", "/ab", "two words", "密码", "p@ss", "p@ss/word", "p@ss word", "a#b", "a?b=c",
    "12/34", "12 34", "a:b", "100%", "a.b/c", "x@y.z@w", "(a)[b]", "'\"",
]  # fmt: skip
PLACES = ["mirror.example/simple", "mirror.example:8443/simple/", "10.0.0.7:81/a", "[::1]:80/a"]


@pytest.mark.parametrize("user", ["alice", "alice@corp.example", "张三"])
@pytest.mark.parametrize("password", PASSWORDS)
def test_a_login_is_set_apart_whatever_it_holds(user, password):
    for place in PLACES:
        written = f"https://{user}:{password}@{place}"
        address = Address(written)
        assert (address, address.login) == (f"https://{place}", (user.encode(), password.encode()))
        assert Address(with_logins_escaped(written)).login == address.login
        assert redact(f"Looking in {written}, and then") == f"Looking in https://{place}, and then"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("https://me:a/b@nexus/simple", "https://nexus/simple"),
        ("https://me:pw@nexus:8081/a.git@release.x", "https://nexus:8081/a.git@release.x"),
        ("https://me: pw@h.example/a", "https://h.example/a"),
        ("https://TOKEN@h.example/a", "https://h.example/a"),
        ("https://ab/cd+e=@h.example/a", "https://h.example/a"),
        ("git+https://me:a/b@h.example/a/b.git@v1#egg=b", "git+https://h.example/a/b.git@v1#egg=b"),
        ("ssh://me:pw@h.example/a", "ssh://h.example/a"),
        ("https://h.example/t/ab-12cd/conda-forge", "https://h.example/conda-forge"),
        ("https://h.example/a.whl?private_token=x#sha256=1", "https://h.example/a.whl#sha256=1"),
        ("https://h.example/a?ref=main&Access_Token=x&raw=1", "https://h.example/a?ref=main&raw=1"),
        ("https://h.example/a?X-Amz-Date=1&X-Amz-Signature=f", "https://h.example/a"),
        ("https://h.example/a?t=9f86d081884c7d659a2feaa0c55ad015", "https://h.example/a"),
        (
            "retries exceeded with url: /a.whl?token=x (Caused by",
            "retries exceeded with url: /a.whl (Caused by",
        ),
        ("https://a.example=https://me:a=b/c@b.example/x", "https://a.example=https://b.example/x"),
    ],
)
def test_what_is_shown(written, shown):
    assert redact(written) == redact(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "git+https://h.example/a/b.git@v1.2",
        "git+https://h.example:8443/a/b@v1.2#egg=b",
        "git+https://gitlab:8443/a/b.git@release.x/fix",
        "git+https://h.example:8443/a/b@v1.x",
        "git+https://gitlab/b@v1.x",
        "git+ssh://git@h.example/a/b.git@main",
        "https://h.example/users/me@mail.example/a.whl",
        "https://h.example/a.whl?ref=9f86d081884c7d659a2feaa0c55ad015&inline=false",
        "https://forum.example/t/cuda-error-no-kernel-image/1234",
        "Cannot reach https://h.example: write to admin@h.example/IT",
        "http://127.0.0.1:8080 failed for me@h.example",
        "six @ file:///C:/Users/me@corp.example/work",
    ],
)
def test_what_holds_no_secret_is_left_alone(text):
    assert redact(text) == text


@given(st.text(st.sampled_from(list("ab1/ @:#?&=.密")), max_size=12))
def test_no_part_of_a_password_is_shown(noise):
    assert "ZQ" not in redact(f"pip install -i https://alice:ZQ{noise}ZQ@mirror.example/simple six")


def test_a_secret_variable_in_the_path_is_shown_by_its_name():
    address = Address("https://h.example/k9x/simple/v2", {"REPO_TOKEN": "k9x", "API": "v2"})
    assert address == "https://h.example/REPO_TOKEN/simple/v2"
    assert address.secret_path == ("https://h.example/REPO_TOKEN", "https://h.example/k9x")
    assert Address("https://h.example/a?t=k9x", {"GH_PAT": "k9x"}) == "https://h.example/a"
    assert Address("https://me:test@test.example/test", {"PW": "test"}) == "https://test.example/test"


def test_a_suggested_command_holds_no_secret():
    network = Network(
        proxy="me:a/b@proxy.example:3128", mirrors=("https://a.example=https://b.example?key=1",)
    )
    assert network.flags == [
        "--proxy", "http://proxy.example:3128", "--mirror", "https://a.example=https://b.example",
    ]  # fmt: skip
