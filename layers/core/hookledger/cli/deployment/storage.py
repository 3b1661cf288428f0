"""Whether a deploy would leave the stack with a ledger and secrets that its functions can read."""

from botocore.exceptions import ClientError

from hookledger.cli.deployment.account import Account, Verdict, code_of
from hookledger.cli.deployment.secret_versions import harms_to
from hookledger.cli.deployment.tables import ExistingTable, key_of, schema_fault


def check_key(verdict: Verdict, account: Account, key_arn: str) -> None:
    if account.deployed:
        with verdict.checking("the secrets"):
            for harm in harms_to(account.deployed):  # a later update would hide when it happened
                verdict.refuse(
                    f"{harm.what}. Run `hookledger check-secrets --repair --stack {account.stack}`"
                )
        if key_arn != account.parameters.get("KmsKeyArn", ""):
            verdict.warn(
                "KmsKeyArn changes, so the functions may fail until the deploy has updated their roles. After"
                f" it, even if it fails, run `hookledger check-secrets --stack {account.stack}`. Keep any old"
                " key enabled: the table's backups need it"
            )
    if not key_arn:
        return
    kms = account.aws("kms")
    if key_arn.split(":")[3] != kms.meta.region_name:
        verdict.refuse(f"KmsKeyArn is a key of another region. Give one in {kms.meta.region_name}")
        return
    with verdict.checking("KmsKeyArn"):
        try:
            key = kms.describe_key(KeyId=key_arn)["KeyMetadata"]
        except ClientError as error:
            if code_of(error) != "NotFoundException":
                raise
            verdict.refuse(f"there is no key {key_arn}. Check KmsKeyArn, and your AWS profile")
            return
        if key["KeyState"] != "Enabled":
            verdict.refuse(f"the state of KmsKeyArn is {key['KeyState']}. Enable the key, or give another")
        if (key["KeySpec"], key["KeyManager"]) != ("SYMMETRIC_DEFAULT", "CUSTOMER"):
            verdict.refuse("KmsKeyArn cannot serve both services. Give a symmetric, customer managed key")


def check_table(verdict: Verdict, account: Account, name: str, key_arn: str, *, protect: bool) -> None:
    previous = account.parameters.get("ExistingTable", "")
    if not name:
        if previous:
            verdict.refuse(
                f"clearing ExistingTable would start an empty ledger. Leave it as {previous}; to go back to"
                " an earlier table, prepare that one and give its name"
            )
        return
    table = ExistingTable(account, name)
    if table.is_in_use and not previous:
        verdict.warn(
            f"{name} is the stack's own table. It stays in use, but leaves the stack's care for good"
        )
    with verdict.checking(f"that the table {name} is prepared"):
        description = table.describe()
        prepare = f"`hookledger table prepare {name} --stack {account.stack}"
        prepare += (
            "`" if key_arn == account.parameters.get("KmsKeyArn", "") else f" --kms-key-arn '{key_arn}'`"
        )
        if description is None:
            verdict.refuse(f"there is no table {name}. Check ExistingTable, and your AWS profile and region")
        elif description["TableStatus"] not in ("ACTIVE", "UPDATING"):
            verdict.refuse(f"the table {name} is {description['TableStatus']}. Run {prepare}, which waits")
        elif fault := schema_fault(description):
            verdict.refuse(fault)
        elif key_of(description) != key_arn:
            verdict.refuse(f"the key of the table {name} is not KmsKeyArn. Run {prepare}")
        else:
            # What the table in use lacks, it lacks with or without this deploy.
            report = verdict.warn if table.is_in_use else verdict.refuse
            if lacks := [lack.what for lack in table.lacks(description, key_arn, protect=protect)]:
                report(f"the table {name} is not prepared: {', '.join(lacks)}. Run {prepare}")
    if account.deployed is None:
        verdict.warn(
            "a new stack has a new MacKey, so the keys and portal links in the table will not work until you"
            " run `hookledger table keep-keys`"
        )
