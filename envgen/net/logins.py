"""The secrets that were set apart from addresses, kept in memory until a request needs them."""

from itertools import takewhile

from envgen.net.addresses import origin_of
from envgen.util.credentials import Address, Login, with_query


class Keyring:
    def __init__(self) -> None:
        self._logins: dict[str, dict[str, Login]] = {}  # by server, then by address
        self._queries: dict[str, str] = {}  # by address or by server
        self._paths: dict[str, str] = {}  # how an address starts as it is shown, and as it is sent
        self._links: dict[str, str] = {}  # those that an index signed, as it gave them

    def remember(self, address: Address, whole_server: bool = False) -> None:
        """A login serves its whole server. A token in the query serves one address, unless told otherwise."""
        origin = origin_of(address)
        if address.login:
            self._logins[origin] = {**self._logins.get(origin, {}), str(address): address.login}
        if address.secret_query:
            self._queries[origin if whole_server else address.partition("#")[0]] = address.secret_query
        if address.secret_path:
            self._paths = {**self._paths, address.secret_path[0]: address.secret_path[1]}

    def remember_link(self, url: str) -> Address:
        """Set apart the secrets in a link that an index gave."""
        link = self.concealed(url)
        if link.has_secret:
            self._links[link] = url
        return link

    def login_for(self, url: str) -> Login | None:
        """One server may want another login for each of its repositories, so take the nearest."""
        known = self._logins.get(origin_of(url))
        folders = url.split("/")

        def nearness(address: str) -> int:
            return sum(takewhile(bool, map(str.__eq__, address.split("/"), folders)))

        return known[max(known, key=nearness)] if known else None

    def with_tokens(self, url: str) -> str:
        shown = self._hidden_path(url)
        sent = self._paths[shown] + url.removeprefix(shown) if shown else url
        return self._links.get(url) or with_query(sent, self._query_for(url))

    def has_token_for(self, url: str) -> bool:
        """Tell whether fetching `url` takes a token of the user's, which ~/.netrc cannot hold."""
        return bool(self._query_for(url) or self._hidden_path(url))

    def concealed(self, url: str) -> Address:
        """Set apart the secrets in an address that a server gave."""
        sent = next((pair for pair in self._paths.items() if url.startswith(pair[1])), None)
        return Address(sent[0] + url.removeprefix(sent[1]) if sent else url)

    @property
    def hides_paths(self) -> bool:
        return bool(self._paths)

    def _query_for(self, url: str) -> str:
        return self._queries.get(url.partition("#")[0]) or self._queries.get(origin_of(url), "")

    def _hidden_path(self, url: str) -> str:
        return max((start for start in self._paths if url.startswith(start)), key=len, default="")
