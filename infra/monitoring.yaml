AWSTemplateFormatVersion: "2010-09-09"
Description: Part of Makegood's application. The alarms and the dashboard.

Parameters:
  Name: { Type: String }
  Namespace: { Type: String }
  LeaveOut: { Type: String }
  AlarmEmail: { Type: String }
  WatermarkLagSeconds: { Type: Number }
  MemberApiId: { Type: String }
  AdminApiId: { Type: String }
  CollectorName: { Type: String }
  DatabaseIdentifier: { Type: String }
  DeadLetterQueueName: { Type: String }

Conditions:
  HasMoney: !Not [!Equals [!Ref LeaveOut, money]]
  HasCollection: !Not [!Equals [!Ref LeaveOut, collection]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  Topic:
    Type: AWS::SNS::Topic
  EmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref Topic, Protocol: email, Endpoint: !Ref AlarmEmail }

  # An alarm on a level keeps its state while figures are missing, so an outage cannot clear it.

  VerifyErrors:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-VerifyErrors
      AlarmDescription: The members' API answers 5xx. docs/runbook.md#verifyerrors
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref MemberApiId }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  AdminErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-AdminErrors
      AlarmDescription: The admin API answers 5xx. docs/runbook.md#adminerrors
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref AdminApiId }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  ProviderErrors:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-ProviderErrors
      AlarmDescription: Calls to a payment provider keep failing. docs/runbook.md#providererrors
      Namespace: !Ref Namespace
      MetricName: ProviderErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  UnreadStore:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-UnreadStore
      AlarmDescription: A provider's list of payments or refunds has not been read for half an hour. docs/runbook.md#unreadstore
      Namespace: !Ref Namespace
      MetricName: UnreadStores
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  UnappliedPayment:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-UnappliedPayment
      AlarmDescription: A payment or refund waits for an operator. docs/runbook.md#unappliedpayment
      Namespace: !Ref Namespace
      MetricName: UnappliedPayments
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  UnconsumedPurchase:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-UnconsumedPurchase
      AlarmDescription: A Google purchase is unconsumed after a day. docs/runbook.md#unconsumedpurchase
      Namespace: !Ref Namespace
      MetricName: OldestUnconsumedSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 86400
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateEvent:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-LateEvent
      AlarmDescription: An event has waited 15 minutes for the bus. docs/runbook.md#lateevent
      Namespace: !Ref Namespace
      MetricName: OldestUnpublishedSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateExpiry:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-LateExpiry
      AlarmDescription: Cans that expired an hour ago are still in the ledger. docs/runbook.md#lateexpiry
      Namespace: !Ref Namespace
      MetricName: OldestUnpostedExpirySeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateRefund:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-LateRefund
      AlarmDescription: A refund took its cans an hour ago, and the gateway has not confirmed it. docs/runbook.md#laterefund
      Namespace: !Ref Namespace
      MetricName: OldestOwedRefundSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateTask:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-LateTask
      AlarmDescription: A queued task has been due for an hour without being tried. docs/runbook.md#latetask
      Namespace: !Ref Namespace
      MetricName: OldestDueTaskSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateAudit:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-LateAudit
      AlarmDescription: No audit has finished for a day. docs/runbook.md#lateaudit
      Namespace: !Ref Namespace
      MetricName: AuditAgeSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 86400
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateFullAudit:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-LateFullAudit
      AlarmDescription: The audit has not been through all of history for a week. docs/runbook.md#latefullaudit
      Namespace: !Ref Namespace
      MetricName: FullAuditAgeSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 604800
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateSweep:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-LateSweep
      AlarmDescription: A task of the sweeper has not caught up for six hours. docs/runbook.md#latesweep
      Namespace: !Ref Namespace
      MetricName: SweepBehindSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 21600
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  FailedJob:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-FailedJob
      AlarmDescription: A bonus has used up its retries. docs/runbook.md#failedjob
      Namespace: !Ref Namespace
      MetricName: FailedJobs
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateBonus:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-LateBonus
      AlarmDescription: A bonus has been owed for two hours. docs/runbook.md#latebonus
      Namespace: !Ref Namespace
      MetricName: OldestOwedBonusSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 7200
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  DuplicatePayout:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-DuplicatePayout
      AlarmDescription: The ledger holds a bonus that no job accounts for. docs/runbook.md#duplicatepayout
      Namespace: !Ref Namespace
      MetricName: DuplicatePayoutViolations
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  AuditViolation:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-AuditViolation
      AlarmDescription: The books do not add up. docs/runbook.md#auditviolation
      Namespace: !Ref Namespace
      MetricName: AuditViolations
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  SilentWorker:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMoney
    Properties:
      AlarmName: !Sub ${Name}-SilentWorker
      AlarmDescription: The bonus worker has not finished a run for 15 minutes. docs/runbook.md#silentworker
      Namespace: !Ref Namespace
      MetricName: Heartbeat
      Dimensions: [{ Name: Task, Value: worker }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Topic]

  SilentSweeper:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-SilentSweeper
      AlarmDescription: No figures for 10 minutes, so most alarms are blind. docs/runbook.md#silentsweeper
      Namespace: !Ref Namespace
      MetricName: Heartbeat
      Dimensions: [{ Name: Task, Value: metrics }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Topic]

  FailedRun:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-FailedRun
      AlarmDescription: A collection run failed in the last hour. docs/runbook.md#failedrun
      Namespace: !Ref Namespace
      MetricName: RunsFailedLastHour
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  StaleWatermark:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-StaleWatermark
      AlarmDescription: Collection is behind. docs/runbook.md#stalewatermark
      Namespace: !Ref Namespace
      MetricName: WatermarkLagSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref WatermarkLagSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  BrokenSource:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-BrokenSource
      AlarmDescription: A source definition cannot be used. docs/runbook.md#brokensource
      Namespace: !Ref Namespace
      MetricName: BrokenSources
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  OverRetryLimit:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-OverRetryLimit
      AlarmDescription: Some keys have used up their retries. docs/runbook.md#overretrylimit
      Namespace: !Ref Namespace
      MetricName: OverLimitFailedRecords
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  LateExport:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-LateExport
      AlarmDescription: A run's changes have waited an hour to be exported. docs/runbook.md#lateexport
      Namespace: !Ref Namespace
      MetricName: OldestExportSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  # Lambda's own loop detection does not follow a chain through EventBridge.
  CollectorLoop:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCollection
    Properties:
      AlarmName: !Sub ${Name}-CollectorLoop
      AlarmDescription: The collector is invoked far more often than its runs need. docs/runbook.md#collectorloop
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{ Name: FunctionName, Value: !Ref CollectorName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 100
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  DeadLetter:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DeadLetter
      AlarmDescription: A schedule or an event was not handled. docs/runbook.md#deadletter
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !Ref DeadLetterQueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  ThrottledRequests:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-ThrottledRequests
      AlarmDescription: The gateway answers 429. docs/runbook.md#throttledrequests
      Namespace: !Ref Namespace
      MetricName: ThrottledRequests
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  ThrottledFunction:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-ThrottledFunction
      AlarmDescription: Lambda refuses to run another copy of a function. docs/runbook.md#throttledfunction
      Metrics:
        - { Id: throttles, Expression: SUM(METRICS()) }
        - Id: verify
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{ Name: FunctionName, Value: !Sub "${Name}-verify" }]
        - Id: admin
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{ Name: FunctionName, Value: !Sub "${Name}-admin" }]
        - Id: bonusWorker
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{ Name: FunctionName, Value: !Sub "${Name}-bonus-worker" }]
        - Id: collector
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{ Name: FunctionName, Value: !Sub "${Name}-collector" }]
        - Id: sweeper
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{ Name: FunctionName, Value: !Sub "${Name}-sweeper" }]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  # RDS adds storage by itself when a tenth is left, which is 2 GB at first. So this rings only if it cannot.
  DatabaseStorage:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DatabaseStorage
      AlarmDescription: The database has under 1.5 GB left. docs/runbook.md#databasestorage
      Namespace: AWS/RDS
      MetricName: FreeStorageSpace
      Dimensions: [{ Name: DBInstanceIdentifier, Value: !Ref DatabaseIdentifier }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1500000000
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  DatabaseConnections:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DatabaseConnections
      AlarmDescription: Over 80% of the database's connections are in use. docs/runbook.md#databaseconnections
      Namespace: !Ref Namespace
      MetricName: DatabaseConnectionsUsed
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 80
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  DatabaseProcessor:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DatabaseProcessor
      AlarmDescription: The database's processor has been over 80% busy for 15 minutes. docs/runbook.md#databaseprocessor
      Namespace: AWS/RDS
      MetricName: CPUUtilization
      Dimensions: [{ Name: DBInstanceIdentifier, Value: !Ref DatabaseIdentifier }]
      Statistic: Average
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 80
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  DatabaseDisk:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DatabaseDisk
      AlarmDescription: Reads and writes have queued for the database's disk for 15 minutes. docs/runbook.md#databasedisk
      Namespace: AWS/RDS
      MetricName: DiskQueueDepth
      Dimensions: [{ Name: DBInstanceIdentifier, Value: !Ref DatabaseIdentifier }]
      Statistic: Average
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 10
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  # It waits an hour, because a new instance starts with no credits.
  DatabaseCredits:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-DatabaseCredits
      AlarmDescription: The database has had no CPU credits for an hour. docs/runbook.md#databasecredits
      Namespace: AWS/RDS
      MetricName: CPUCreditBalance
      Dimensions: [{ Name: DBInstanceIdentifier, Value: !Ref DatabaseIdentifier }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 12
      ComparisonOperator: LessThanThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${Name}-${AWS::Region}
      DashboardBody: !Join
        - ""
        - - |
            {"widgets": [{"type": "alarm", "width": 24, "height": 4, "properties": {"title": "Alarms", "alarms": [
          - !If
            - HasMoney
            - !Sub |
              "${VerifyErrors.Arn}", "${ProviderErrors.Arn}", "${UnreadStore.Arn}", "${UnappliedPayment.Arn}",
              "${UnconsumedPurchase.Arn}", "${LateExpiry.Arn}", "${LateRefund.Arn}", "${LateAudit.Arn}",
              "${FailedJob.Arn}", "${LateBonus.Arn}", "${DuplicatePayout.Arn}", "${AuditViolation.Arn}",
              "${SilentWorker.Arn}", "${LateFullAudit.Arn}",
            - ""
          - !If
            - HasCollection
            - !Sub |
              "${FailedRun.Arn}", "${StaleWatermark.Arn}", "${BrokenSource.Arn}", "${OverRetryLimit.Arn}",
              "${LateExport.Arn}", "${CollectorLoop.Arn}",
            - ""
          - !Sub |
            "${AdminErrors.Arn}", "${LateEvent.Arn}", "${LateTask.Arn}", "${SilentSweeper.Arn}",
            "${DeadLetter.Arn}", "${ThrottledRequests.Arn}", "${ThrottledFunction.Arn}", "${DatabaseStorage.Arn}",
            "${DatabaseConnections.Arn}", "${DatabaseCredits.Arn}", "${DatabaseProcessor.Arn}",
            "${DatabaseDisk.Arn}", "${LateSweep.Arn}"]}},
          - !If
            - HasMoney
            - !Sub |
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Members' API", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
                  ["AWS/ApiGateway", "Count", "ApiId", "${MemberApiId}"],
                  ["AWS/ApiGateway", "4xx", "ApiId", "${MemberApiId}"],
                  ["AWS/ApiGateway", "5xx", "ApiId", "${MemberApiId}"],
                  ["${Namespace}", "ProviderErrors"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Bonus rates, 30 days", "region": "${AWS::Region}", "stat": "Minimum", "metrics": [
                  ["${Namespace}", "JobCreationSuccessRate"],
                  ["${Namespace}", "PayoutSuccessRate"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Bonus retries, 30 days", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "SucceededAfterRetry"],
                  ["${Namespace}", "RetriedByOperator"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Bonuses owed", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "PendingJobs"],
                  ["${Namespace}", "FailedJobs"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Oldest waiting (s)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "OldestOwedBonusSeconds"],
                  ["${Namespace}", "OldestUnconsumedSeconds"],
                  ["${Namespace}", "OldestDueTaskSeconds"],
                  ["${Namespace}", "AuditAgeSeconds"],
                  ["${Namespace}", "OldestUnpublishedSeconds"],
                  ["${Namespace}", "OldestUnpostedExpirySeconds"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Since each task caught up (s)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "SweepBehindSeconds", "Task", "wallets"],
                  ["${Namespace}", "SweepBehindSeconds", "Task", "bonus"],
                  ["${Namespace}", "SweepBehindSeconds", "Task", "reports"],
                  ["${Namespace}", "SweepBehindSeconds", "Task", "prune"],
                  ["${Namespace}", "FullAuditAgeSeconds"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Needs an operator", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "UnappliedPayments"],
                  ["${Namespace}", "AuditViolations"],
                  ["${Namespace}", "DuplicatePayoutViolations"]]}},
            - ""
          - !If
            - HasCollection
            - !Sub |
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Collection failures, worst job", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "OpenFailedRecords"],
                  ["${Namespace}", "OverLimitFailedRecords"],
                  ["${Namespace}", "RunsFailedLastHour"]]}},
              {"type": "metric", "width": 8, "height": 6, "properties": {
                "title": "Watermark lag (s), worst job", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                  ["${Namespace}", "WatermarkLagSeconds"]]}},
            - ""
          - !Sub |
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Admin API", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
                ["AWS/ApiGateway", "Count", "ApiId", "${AdminApiId}"],
                ["AWS/ApiGateway", "4xx", "ApiId", "${AdminApiId}"],
                ["AWS/ApiGateway", "5xx", "ApiId", "${AdminApiId}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Latency (ms)", "region": "${AWS::Region}", "stat": "p99", "metrics": [
                ["AWS/ApiGateway", "Latency", "ApiId", "${MemberApiId}"],
                ["AWS/ApiGateway", "Latency", "ApiId", "${AdminApiId}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Database in use (%)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                ["AWS/RDS", "CPUUtilization", "DBInstanceIdentifier", "${DatabaseIdentifier}"],
                ["${Namespace}", "DatabaseConnectionsUsed"]]}}]}

Outputs:
  TopicArn:
    Value: !Ref Topic
