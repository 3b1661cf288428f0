AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: hookledger - webhook fan-out and far-future reminders, with a ledger of every delivery

Parameters:
  ChunkSize:
    Type: Number
    Default: 500
    MinValue: 1
    MaxValue: 500
    Description: Subscribers in one chunk.
  Lanes:
    Type: Number
    Default: 8
    MinValue: 1
    MaxValue: 256
    Description: Chunks of one run that are sent at a time.
  InFlight:
    Type: Number
    Default: 256
    MinValue: 1
    MaxValue: 500
    Description: Requests that one worker has in flight.
  InFlightPerHost:
    Type: Number
    Default: 64
    MinValue: 1
    MaxValue: 500
    Description: Requests that one worker has in flight to one host.
  RetrySchedule:
    Type: String
    Default: "5,300,1800,7200,18000,36000,50400,72000,86400"
    AllowedPattern: '^([0-9]+(\.[0-9]+)?(, ?[0-9]+(\.[0-9]+)?)*)?$'
    Description: Seconds between attempts.
  AttemptTimeoutSeconds:
    Type: Number
    Default: 15
    MinValue: 1
    MaxValue: 150
    Description: One deadline over DNS, connect, TLS and reply.
  WorkerTimeoutSeconds:
    Type: Number
    Default: 60
    MinValue: 2
    MaxValue: 300
    Description: At least twice the attempt timeout. A lease is a quarter longer.
  GraceSeconds:
    Type: Number
    Default: 60
    MinValue: 1
    MaxValue: 3600
    Description: How long due work waits for its message before the scanner rescues it.
  HorizonSeconds:
    Type: Number
    Default: 3600
    MinValue: 1
    MaxValue: 604800
    Description: Work due within this span rides a delayed message.
  RetentionDays:
    Type: Number
    Default: 90
    MinValue: 1
    MaxValue: 3650
    Description: How long after its due time a delivery can be sent, read or redriven.
  AllowedNetworks:
    Type: String
    Default: ""
    Description: Private CIDRs that may be sent to, over plain HTTP too, separated by commas.
  WorkerMemoryMb:
    Type: Number
    Default: 1024
    MinValue: 256
    MaxValue: 10240
    Description: Lambda gives CPU in proportion, one vCPU at 1,769 MB.
  WorkerConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: A cap on workers at once, or 0 for none. An account with a quota of 10 cannot set one.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarms. You can also subscribe a pager to the AlarmTopic output.

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  CapWorkers: !Not [!Equals [!Ref WorkerConcurrency, "0"]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    Layers: [!Ref CoreLayer]
    MemorySize: 1024
    Timeout: 60
    Environment:
      Variables:
        HOOKLEDGER_STACK: !Ref AWS::StackName
        HOOKLEDGER_TABLE: !Ref Table
        # With the region and account, so that two stacks on one Infrai account never share a queue.
        HOOKLEDGER_QUEUE: !Sub ${AWS::StackName}-${AWS::Region}-${AWS::AccountId}
        HOOKLEDGER_MESSAGE_SECRET: !Ref MessageKey
        HOOKLEDGER_INFRAI_SECRET: !Ref InfraiKey
        HOOKLEDGER_CHUNK_SIZE: !Ref ChunkSize
        HOOKLEDGER_LANES: !Ref Lanes
        HOOKLEDGER_IN_FLIGHT: !Ref InFlight
        HOOKLEDGER_IN_FLIGHT_PER_HOST: !Ref InFlightPerHost
        HOOKLEDGER_RETRY_SCHEDULE: !Ref RetrySchedule
        HOOKLEDGER_ATTEMPT_TIMEOUT_SECONDS: !Ref AttemptTimeoutSeconds
        HOOKLEDGER_WORKER_TIMEOUT_SECONDS: !Ref WorkerTimeoutSeconds
        HOOKLEDGER_GRACE_SECONDS: !Ref GraceSeconds
        HOOKLEDGER_HORIZON_SECONDS: !Ref HorizonSeconds
        HOOKLEDGER_RETENTION_DAYS: !Ref RetentionDays
        HOOKLEDGER_ALLOWED_NETWORKS: !Ref AllowedNetworks
        # Empty in AWS. `sam local invoke` can only set variables that the template names.
        HOOKLEDGER_AWS_ENDPOINT: ""
        HOOKLEDGER_INFRAI_URL: ""

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: wake_pk, AttributeType: S}
        - {AttributeName: wake_at, AttributeType: N}
        - {AttributeName: listing_pk, AttributeType: S}
        - {AttributeName: sort_key, AttributeType: S}
        - {AttributeName: owner_pk, AttributeType: S}
        - {AttributeName: subject_pk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: wake
          KeySchema:
            - {AttributeName: wake_pk, KeyType: HASH}
            - {AttributeName: wake_at, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: listing
          KeySchema:
            - {AttributeName: listing_pk, KeyType: HASH}
            - {AttributeName: sort_key, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: owner
          KeySchema:
            - {AttributeName: owner_pk, KeyType: HASH}
            - {AttributeName: sort_key, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: subject
          KeySchema:
            - {AttributeName: subject_pk, KeyType: HASH}
            - {AttributeName: sort_key, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      TimeToLiveSpecification: {Enabled: true, AttributeName: purge_s}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  ApiKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The bearer key of the API
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: current
        PasswordLength: 48
        ExcludePunctuation: true

  TickKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Signs a tick, for callers that can sign
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: current
        PasswordLength: 48
        ExcludePunctuation: true

  CronToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Carried by Infrai's cron calls
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: current
        PasswordLength: 48
        ExcludePunctuation: true

  MessageKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Seals queue messages
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: current
        PasswordLength: 48
        ExcludePunctuation: true

  InfraiKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The Infrai API key, stored by `hookledger infrai connect`
      SecretString: "{}"

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: arm64

  Tick:
    Type: AWS::Serverless::Function
    Properties:
      Description: Scans for due work, and passes queue messages to the worker
      CodeUri: functions/tick
      Role: !GetAtt TickRole.Arn
      LoggingConfig: {LogGroup: !Ref TickLogs}
      FunctionUrlConfig:
        AuthType: NONE
      Environment:
        Variables:
          HOOKLEDGER_WORKER: !Ref Worker
          HOOKLEDGER_TICK_SECRET: !Ref TickKey
          HOOKLEDGER_CRON_SECRET: !Ref CronToken
      Events:
        Backstop:
          Type: Schedule
          Properties:
            Description: Keeps work moving while Infrai is down
            Schedule: rate(5 minutes)
            Input: '{"source": "hookledger.backstop"}'

  TickLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  TickRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: tick
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt TickLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:BatchWriteItem
                Resource: !GetAtt Table.Arn
                # No subscriber, and so no signing secret, is within its reach.
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["system#*", "run#*", "chunk#*", "reminder#*", "redrive#*"]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/wake
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref TickKey
                  - !Ref CronToken
                  - !Ref MessageKey
                  - !Ref InfraiKey
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Worker.Arn

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      Description: Plans a run, or sends one chunk or one group of reminders
      CodeUri: functions/worker
      Role: !GetAtt WorkerRole.Arn
      LoggingConfig: {LogGroup: !Ref WorkerLogs}
      MemorySize: !Ref WorkerMemoryMb
      Timeout: !Ref WorkerTimeoutSeconds
      ReservedConcurrentExecutions: !If [CapWorkers, !Ref WorkerConcurrency, !Ref AWS::NoValue]
      EventInvokeConfig:
        # A retry of a dead worker would meet its lease. The scanner takes the work when that ends.
        MaximumRetryAttempts: 0
        # By then the scanner has sent a throttled event's work again, so the old event is only load.
        MaximumEventAgeInSeconds: 300

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WorkerLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:BatchWriteItem
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${Table.Arn}/index/wake
                  - !Sub ${Table.Arn}/index/listing
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref MessageKey
                  - !Ref InfraiKey

  Api:
    Type: AWS::Serverless::Function
    Properties:
      Description: The API, behind a bearer key, and the console
      CodeUri: functions/api
      Role: !GetAtt ApiRole.Arn
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      FunctionUrlConfig:
        AuthType: NONE
      Environment:
        Variables:
          HOOKLEDGER_API_SECRET: !Ref ApiKey

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${Table.Arn}/index/wake
                  - !Sub ${Table.Arn}/index/listing
                  - !Sub ${Table.Arn}/index/owner
                  - !Sub ${Table.Arn}/index/subject
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref ApiKey
                  - !Ref MessageKey
                  - !Ref InfraiKey

  Alarms:
    Type: AWS::SNS::Topic

  AlarmMail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  NoInfraiTick:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NoInfraiTick
      AlarmDescription: Infrai's cron has not called for five minutes. See NoInfraiTick in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: breaching
      Namespace: hookledger
      MetricName: InfraiTicks
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 1

  WorkOverdue:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-WorkOverdue
      AlarmDescription: Work has been due for five minutes without getting done. See WorkOverdue in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      Namespace: hookledger
      MetricName: Overdue
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 300000

  WorkNotAdvancing:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-WorkNotAdvancing
      AlarmDescription: Workers claim due work and run out of time before sending any. See WorkNotAdvancing in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      Namespace: hookledger
      MetricName: Stalled
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3

  WorkerKeepsDying:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-WorkerKeepsDying
      AlarmDescription: Three workers in a row have died on one chunk or reminder. See WorkerKeepsDying in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      Namespace: hookledger
      MetricName: RepeatedDeaths
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1

  MessagesRescued:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-MessagesRescued
      AlarmDescription: Ticks are picking up work that the queue should have delivered. See MessagesRescued in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      Namespace: hookledger
      MetricName: Rescued
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3

  InfraiErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-InfraiErrors
      AlarmDescription: Publishing to Infrai's queue is failing. See InfraiErrors in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      Namespace: hookledger
      MetricName: InfraiErrors
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3

  FailureRate:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FailureRate
      AlarmDescription: Half or more of at least 100 attempts were not accepted. See FailureRate in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 50
      Metrics:
        - Id: total
          Expression: IF(attempts >= 100, 100 - 100 * FILL(accepted, 0) / attempts, 0)
        - Id: attempts
          ReturnData: false
          MetricStat:
            Period: 900
            Stat: Sum
            Metric:
              Namespace: hookledger
              MetricName: Attempts
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
        - Id: accepted
          ReturnData: false
          MetricStat:
            Period: 900
            Stat: Sum
            Metric:
              Namespace: hookledger
              MetricName: Accepted
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}]

  FunctionErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FunctionErrors
      AlarmDescription: A function failed, or the API could not reach the ledger. See FunctionErrors in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Metrics:
        - Id: total
          Expression: FILL(tick, 0) + FILL(worker, 0) + FILL(api, 0) + FILL(ledger, 0)
        - Id: tick
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Tick}]
        - Id: worker
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Worker}]
        - Id: api
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Api}]
        - Id: ledger
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: hookledger
              MetricName: LedgerErrors
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}]

  FunctionThrottles:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FunctionThrottles
      AlarmDescription: Lambda is refusing invocations. See FunctionThrottles in docs/runbook.md.
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      TreatMissingData: notBreaching
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      Metrics:
        - Id: total
          Expression: FILL(tick, 0) + FILL(worker, 0) + FILL(api, 0)
        - Id: tick
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{Name: FunctionName, Value: !Ref Tick}]
        - Id: worker
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{Name: FunctionName, Value: !Ref Worker}]
        - Id: api
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Throttles
              Dimensions: [{Name: FunctionName, Value: !Ref Api}]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${NoInfraiTick.Arn}", "${WorkOverdue.Arn}", "${WorkNotAdvancing.Arn}",
            "${WorkerKeepsDying.Arn}", "${MessagesRescued.Arn}", "${InfraiErrors.Arn}",
            "${FailureRate.Arn}", "${FunctionErrors.Arn}", "${FunctionThrottles.Arn}"]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Deliveries", "stat": "Sum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["hookledger", "Accepted", "service", "${AWS::StackName}"],
            ["hookledger", "Retried", "service", "${AWS::StackName}"],
            ["hookledger", "Failed", "service", "${AWS::StackName}"],
            ["hookledger", "Skipped", "service", "${AWS::StackName}"],
            ["hookledger", "Unknown", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Lateness and oldest overdue work (ms)", "stat": "Maximum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["hookledger", "Lateness", "service", "${AWS::StackName}"],
            ["hookledger", "Overdue", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Longest invocation (ms)", "stat": "Maximum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["hookledger", "ChunkElapsed", "service", "${AWS::StackName}"],
            ["hookledger", "ReminderElapsed", "service", "${AWS::StackName}"],
            ["hookledger", "RunElapsed", "service", "${AWS::StackName}"],
            ["hookledger", "TickElapsed", "service", "${AWS::StackName}"],
            ["hookledger", "ApiElapsed", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Cron and queue", "stat": "Sum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["hookledger", "InfraiTicks", "service", "${AWS::StackName}"],
            ["hookledger", "Published", "service", "${AWS::StackName}"],
            ["hookledger", "Rescued", "service", "${AWS::StackName}"],
            ["hookledger", "InfraiErrors", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Trouble", "stat": "Sum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["hookledger", "RepeatedDeaths", "service", "${AWS::StackName}"],
            ["hookledger", "Stalled", "service", "${AWS::StackName}"],
            ["hookledger", "LedgerErrors", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function errors and throttles", "stat": "Sum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${Tick}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Api}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Tick}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Api}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Concurrency", "stat": "Maximum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Tick}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Api}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Ledger capacity", "stat": "Sum", "period": 60, "region": "${AWS::Region}", "metrics": [
            ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${Table}"],
            ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${Table}"],
            ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${Table}"]]}}
        ]}

Outputs:
  ApiUrl:
    Description: HOOKLEDGER_URL
    Value: !GetAtt ApiUrl.FunctionUrl
  ConsoleUrl:
    Description: The operator console
    Value: !Sub ${ApiUrl.FunctionUrl}console/
  TickUrl:
    Description: Infrai calls /tick and /push here
    Value: !GetAtt TickUrl.FunctionUrl
  TableName:
    Description: The ledger. It is kept when the stack is deleted
    Value: !Ref Table
  QueueName:
    Description: The queue at Infrai
    Value: !Sub ${AWS::StackName}-${AWS::Region}-${AWS::AccountId}
  ApiSecret:
    Description: Its `current` field is HOOKLEDGER_API_KEY
    Value: !Ref ApiKey
  TickSecret:
    Description: Signs ticks
    Value: !Ref TickKey
  CronSecret:
    Description: The cron job's token
    Value: !Ref CronToken
  MessageSecret:
    Description: Seals queue messages
    Value: !Ref MessageKey
  InfraiSecret:
    Description: Holds the Infrai key
    Value: !Ref InfraiKey
  AlarmTopic:
    Description: Subscribe your pager to this
    Value: !Ref Alarms
  DashboardUrl:
    Description: The CloudWatch dashboard
    Value: !Sub https://console.aws.amazon.com/cloudwatch/home?region=${AWS::Region}#dashboards/dashboard/${Dashboard}
