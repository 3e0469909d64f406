import pytest

from tests.sync.upgrade_contract import SafeRemote


class TestPostgres(SafeRemote):
    @pytest.fixture
    def database(self, postgres):
        return postgres.new_database()

    @pytest.fixture
    def remote_url(self, postgres, database):
        return postgres.url(database) + "?project=shop"

    @pytest.fixture
    def remote_bytes(self, postgres, database):
        query = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'contextui'"

        def dump():
            tables = [table for (table,) in postgres.sql(database, query)]
            return str([postgres.sql(database, f"SELECT * FROM contextui.{table}") for table in tables]).encode()

        return dump

    @pytest.fixture
    def upgrade_remote(self):
        return lambda: None
