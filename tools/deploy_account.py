"""The one AWS account that a deployment reads from, and that SAM and the doctor are sent to."""

import json
import os
from dataclasses import dataclass

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.exceptions import ClientError  # type: ignore[import-untyped]
from deploy_config import Deployment, Parameters

# A stack in one of these states was never created whole.
UNBUILT = ("REVIEW_IN_PROGRESS", "CREATE_FAILED", "ROLLBACK_", "DELETE_")


class Stop(Exception):
    """The deployment cannot go on, through no fault of its configuration."""


@dataclass
class Stack:
    parameters: Parameters
    outputs: Parameters


class Account:
    def __init__(self, deployment: Deployment, profile: str | None) -> None:
        self.options = ["--region", deployment.region, *(["--profile", profile] if profile else [])]
        self.session = boto3.Session(profile_name=profile, region_name=deployment.region)
        self.stacks = self.session.client("cloudformation")
        self.id: str = self.session.client("sts").get_caller_identity()["Account"]
        if deployment.account not in (None, self.id):
            raise Stop(f"the credentials are of account {self.id}, not {deployment.account}")

    def environment(self) -> dict[str, str]:
        """With these credentials as plain keys, however they were obtained."""
        keys = self.session.get_credentials().get_frozen_credentials()
        values = dict(os.environ) | {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token,
        }
        return {name: value for name, value in values.items() if value is not None}

    def exists(self, name: str) -> bool:
        try:
            self.stacks.describe_stacks(StackName=name)
        except ClientError as error:
            if str(error).endswith("does not exist"):
                return False
            raise
        return True

    def stack(self, name: str) -> Stack | None:
        if not self.exists(name):
            return None
        stack = self.stacks.describe_stacks(StackName=name)["Stacks"][0]
        if stack["StackStatus"].startswith(UNBUILT):
            return None
        return Stack(
            {
                it["ParameterKey"]: it.get("ParameterValue", "")
                for it in stack.get("Parameters", [])
            },
            {it["OutputKey"]: it["OutputValue"] for it in stack.get("Outputs", [])},
        )

    def waiting_change_sets(self, name: str) -> set[str]:
        if not self.exists(name):
            return set()
        pages = self.stacks.get_paginator("list_change_sets").paginate(StackName=name)
        waiting = f"StackName == '{name}' && ExecutionStatus == 'AVAILABLE'"
        return set(pages.search(f"Summaries[?{waiting}].ChangeSetId"))

    def protect(self, name: str, protects: bool | None) -> None:
        """After the stack is whole, so that a failed first try can be deleted. None leaves it."""
        if protects is not None:
            self.stacks.update_termination_protection(
                StackName=name, EnableTerminationProtection=protects
            )

    def snapshot(self, host: str, name: str) -> None:
        """Takes a snapshot of the RDS instance or Aurora cluster at `host`, and waits for it."""
        rds = self.session.client("rds")
        patiently = {"Delay": 10, "MaxAttempts": 360}
        for instance in rds.get_paginator("describe_db_instances").paginate().search("DBInstances"):
            if instance.get("Endpoint", {}).get("Address") != host:
                continue
            if "DBClusterIdentifier" in instance:
                host = rds.describe_db_clusters(
                    DBClusterIdentifier=instance["DBClusterIdentifier"]
                )["DBClusters"][0]["Endpoint"]
                break
            database = {"DBInstanceIdentifier": instance["DBInstanceIdentifier"]}
            # RDS refuses a snapshot while it is changing the instance, or backing it up.
            rds.get_waiter("db_instance_available").wait(**database, WaiterConfig=patiently)
            rds.create_db_snapshot(**database, DBSnapshotIdentifier=name)
            waiter = rds.get_waiter("db_snapshot_available")
            waiter.wait(DBSnapshotIdentifier=name, WaiterConfig=patiently)
            return
        for cluster in rds.get_paginator("describe_db_clusters").paginate().search("DBClusters"):
            if cluster.get("Endpoint") == host:
                database = {"DBClusterIdentifier": cluster["DBClusterIdentifier"]}
                rds.get_waiter("db_cluster_available").wait(**database, WaiterConfig=patiently)
                rds.create_db_cluster_snapshot(**database, DBClusterSnapshotIdentifier=name)
                waiter = rds.get_waiter("db_cluster_snapshot_available")
                waiter.wait(DBClusterSnapshotIdentifier=name, WaiterConfig=patiently)
                return
        raise Stop(
            f"{host} is not an RDS database of this account, so no snapshot was taken; "
            "back it up yourself, and pass ARGS=--skip-snapshot"
        )

    def is_cutover_unfinished(self, name: str) -> bool:
        """Asks the deployed `migrate`. False if it cannot say, as in releases with no cutover."""
        functions = self.session.client("lambda")
        try:
            reply = functions.invoke(FunctionName=f"{name}-migrate", Payload=b'{"doctor":{}}')
        except ClientError:
            return False
        return bool(json.load(reply["Payload"]).get("isCutoverUnfinished"))

    def finish_upgrade(self, name: str) -> None:
        """The stack has run the cutover already, but reports success even if that failed."""
        functions = self.session.client("lambda", config=Config(read_timeout=910))
        try:
            reply = functions.invoke(FunctionName=f"{name}-migrate", Payload=b'{"step":"finish"}')
            failure = "FunctionError" in reply and json.load(reply["Payload"])
        except ClientError as error:
            failure = error
        if failure:
            raise Stop(
                f"the stack is deployed, but the cutover did not finish, or could not be "
                f"confirmed: {failure}. See docs/runbook.md#a-failed-deployment"
            )

    def addresses(self, listed: str) -> str:
        """A template cannot look up the address of an allocation that it was given."""
        ec2 = self.session.client("ec2")
        return ",".join(
            ec2.describe_addresses(AllocationIds=[item])["Addresses"][0]["PublicIp"]
            if item.startswith("eipalloc-")
            else item
            for item in listed.split(",")
        )
