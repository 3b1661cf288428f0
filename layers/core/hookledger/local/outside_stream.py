"""The stream of a table in another process, for `hookledger dev --dynamodb-endpoint`."""

from botocore.exceptions import ClientError

from hookledger.ledger.schema import STREAM
from hookledger.local.dynamodb import local_client
from hookledger.local.stream import Json, record_of


class OutsideStream:
    """It is read from now on. The last process delivered what it had as it stopped."""

    def __init__(self, endpoint: str, table: str) -> None:
        tables, self._streams = local_client("dynamodb", endpoint), local_client("dynamodbstreams", endpoint)
        described = tables.describe_table(TableName=table)["Table"]
        if not described.get("StreamSpecification", {}).get("StreamEnabled"):
            tables.update_table(TableName=table, StreamSpecification=STREAM)
            described = tables.describe_table(TableName=table)["Table"]
        self._arn = described["LatestStreamArn"]
        self._iterators: dict[str, str | None] = {}  # by shard; None once it has ended
        self._find_shards("LATEST")

    def _find_shards(self, start: str) -> None:
        for shard in self._streams.describe_stream(StreamArn=self._arn)["StreamDescription"]["Shards"]:
            if shard["ShardId"] not in self._iterators:
                self._iterators[shard["ShardId"]] = self._streams.get_shard_iterator(
                    StreamArn=self._arn, ShardId=shard["ShardId"], ShardIteratorType=start
                )["ShardIterator"]

    def new_records(self) -> list[Json]:
        """If a call fails, no shard moves on."""
        self._find_shards("TRIM_HORIZON")
        changes, moved = [], {}
        for shard, iterator in self._iterators.items():
            at = iterator
            while at:
                try:
                    page = self._streams.get_records(ShardIterator=at)
                except ClientError as error:
                    if error.response["Error"]["Code"] != "ExpiredIteratorException":
                        raise
                    del self._iterators[shard]  # as after the machine has slept. It is read again whole.
                    return []
                changes += [one["dynamodb"] for one in page["Records"]]
                moved[shard] = at = page.get("NextShardIterator")
                if not page["Records"]:
                    break
        self._iterators |= moved
        records = (record_of(one.get("OldImage"), one["NewImage"]) for one in changes if "NewImage" in one)
        return [one for one in records if one]
