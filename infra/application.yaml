AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Makegood. Six functions, two HTTP APIs, their schedules and their alarms.

Parameters:
  Release:
    Type: String
    MinLength: 1
    Description: New for each deployment. A change runs the migrations and restarts the functions.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The functions' processor. For arm64, first run `rustup target add aarch64-unknown-linux-gnu`.
  LeaveOut:
    Type: String
    Default: ""
    AllowedValues: ["", collection, money]
    Description: A half of Makegood that you do not use. Its functions and alarms are not created, and its schedules are off.

  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets with a route to a NAT gateway.
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: Groups that may reach the database, and the internet on port 443.
  DatabaseHost:
    Type: String
    Description: The name in the database's certificate.
  DatabasePort:
    Type: Number
    Default: 3306
  DatabaseName:
    Type: String
    Default: makegood
    AllowedPattern: ^[a-z][a-z0-9_]{0,27}$
    Description: A database that exists. The application's user is named after it.
  DatabaseMasterSecretArn:
    Type: String
    AllowedPattern: ^arn:.+:secret:.+-[A-Za-z0-9]{6}$
    Description: The full ARN of a JSON secret with the master user's username and password.

  MemberJwtIssuer:
    Type: String
    MinLength: 1
    Description: The `iss` of members' tokens.
  MemberJwtAudience:
    Type: String
    MinLength: 1
    Description: Their accepted audiences, comma-separated.
  MemberJwksUrl:
    Type: String
    AllowedPattern: ^https://.+
    Description: The address of the keys that sign members' tokens.
  MemberOrigins:
    Type: String
    Default: ""
    Description: Web origins that may call the members' API from a browser, comma-separated.
  AdminOrigin:
    Type: String
    Default: ""
    AllowedPattern: ^(https://[^/]+)?$
    Description: The admin API's origin, if you put it behind a proxy or domain that this stack does not make.

  MemberDomain:
    Type: String
    Default: ""
    AllowedPattern: ^([a-z0-9-]+(\.[a-z0-9-]+)+)?$
    Description: A name of your own for the members' API, which apps and webhooks keep if the stack is rebuilt.
  AdminDomain:
    Type: String
    Default: ""
    AllowedPattern: ^([a-z0-9-]+(\.[a-z0-9-]+)+)?$
    Description: The same for the admin API.
  CertificateArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:.+:acm:.+:certificate/.+)?$
    Description: An issued certificate for those names, in this region.
  HostedZoneId:
    Type: String
    Default: ""
    Description: The Route 53 zone to put those names in. Blank leaves DNS to you.

  ConsoleHide:
    Type: String
    Default: ""
    AllowedValues: ["", collection, money]
    Description: The half of the console that your team does not use.
  SupportDailyCans:
    Type: String
    Default: ""
    AllowedPattern: ^\d{0,9}$
    Description: The most cans that one person in the group support may add in a day. None by default.

  TestPaymentMembers:
    Type: String
    Default: ""
    Description: Members whose test payments count, comma-separated.
  GoLiveAt:
    Type: String
    Default: ""
    AllowedPattern: ^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d))?$
    Description: Payments before this time belong to the system that Makegood replaced. Blank means the time of the database's first migration.
  StaleChargeDays:
    Type: String
    Default: ""
    AllowedPattern: ^\d{0,4}$
    Description: A gateway payment this many days after its charge, for a product since changed, waits for review. Blank means 7.
  MaxUnpaidChargesPerDay:
    Type: String
    Default: ""
    AllowedPattern: ^([1-9]\d{0,5})?$
    Description: The most unpaid charges that one member may start in 24 hours. Blank means 100.
  TimeZone:
    Type: String
    Default: Asia/Seoul
    Description: The zone in which dates are read and days are counted.
  CollectShips:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Switch it on once the source secret holds the ship API's credentials.
  CollectionSchedule:
    Type: String
    Default: rate(1 hour)
    Description: When the built-in ship source runs.
  SourcesDir:
    Type: String
    Default: ""
    AllowedPattern: ^(s3://[a-z0-9.-]+(/[A-Za-z0-9_.=-]+)+)?$
    Description: Like s3://bucket/prefix, in this region. Source definitions there are used without a deployment.
  ExportDir:
    Type: String
    Default: ""
    AllowedPattern: ^(s3://[a-z0-9.-]+(/[A-Za-z0-9_.=-]+)+)?$
    Description: Like s3://bucket/prefix, in this region. Each collection run's changes are written there.

  RequestsPerSecond:
    Type: Number
    Default: 50
    MinValue: 1
    Description: For each of members' reads, members' writes, webhooks, spends and the rest of admin.
  RequestBurst:
    Type: Number
    Default: 25
    MinValue: 1
    Description: How many requests may arrive at once before throttling starts.
  VerifyConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Reserved for verify, and so its ceiling. 0 reserves none, as new accounts must.
  AdminConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The same for admin.

  AlarmEmail:
    Type: String
    Default: ""
  WatermarkLagSeconds:
    Type: Number
    Default: 21600
    Description: How far collection may fall behind before its alarm.
  LogDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827]
  AccessLogs:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Logs every request at the gateway. The alarm on 429s reads that log.

Conditions:
  HasMoney: !Not [!Equals [!Ref LeaveOut, money]]
  HasCollection: !Not [!Equals [!Ref LeaveOut, collection]]
  HasSourcesDir: !Not [!Equals [!Ref SourcesDir, ""]]
  HasMemberDomain: !And [!Condition HasMoney, !Not [!Equals [!Ref MemberDomain, ""]]]
  HasAdminDomain: !Not [!Equals [!Ref AdminDomain, ""]]
  LogsAccess: !Equals [!Ref AccessLogs, "true"]
  HasMemberOrigins: !Not [!Equals [!Ref MemberOrigins, ""]]
  HasAdminOrigin: !Not [!Equals [!Ref AdminOrigin, ""]]
  CollectsShips: !Equals [!Ref CollectShips, "true"]
  ReservesVerify: !Not [!Equals [!Ref VerifyConcurrency, "0"]]
  ReservesAdmin: !Not [!Equals [!Ref AdminConcurrency, "0"]]

Mappings:
  Formats:
    AccessLog:
      # No query or header, which may hold a token.
      Line: >-
        {"time": "$context.requestTime", "requestId": "$context.requestId", "api": "$context.apiId",
        "ip": "$context.identity.sourceIp", "method": "$context.httpMethod", "path": "$context.path",
        "route": "$context.routeKey", "status": "$context.status", "ms": "$context.responseLatency",
        "functionStatus": "$context.integration.status", "functionRequestId": "$context.integration.requestId",
        "error": "$context.error.message"}

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Layers: [!Ref Certificates]
    VpcConfig:
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds
    # One group, so that one query follows a charge through every function.
    LoggingConfig: { LogGroup: !Ref Logs }
    Environment:
      Variables:
        RELEASE: !Ref Release
        DATABASE_URL: !Ref DatabaseSecret
        DATABASE_USER: !Sub ${DatabaseName}_fn
        DATABASE_HOST: !Ref DatabaseHost
        DATABASE_PORT: !Ref DatabasePort
        DATABASE_NAME: !Ref DatabaseName
        DATABASE_CA_FILE: /opt/database-ca.pem
        METRICS_NAMESPACE: !Sub Makegood/${AWS::StackName}
        LEAVE_OUT: !Ref LeaveOut
        TIME_ZONE: !Ref TimeZone
        TEST_PAYMENT_MEMBERS: !Ref TestPaymentMembers
        GO_LIVE_AT: !Ref GoLiveAt
        STALE_CHARGE_DAYS: !Ref StaleChargeDays
        MAX_UNPAID_CHARGES_PER_DAY: !Ref MaxUnpaidChargesPerDay

Resources:
  # Every other function depends on Migration, which applies the migrations that only add. The rest
  # run when CloudFormation cleans up that resource's old id, after which the stack cannot roll back.

  Migrate:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-migrate
      CodeUri: ../dist/migrate/bootstrap.zip
      Role: !GetAtt Roles.Outputs.Migrate
      Timeout: 900
      Environment:
        Variables:
          DATABASE_URL: !Ref DatabaseMasterSecretArn
          DATABASE_USER: ""
          APPLICATION_USER: !Sub ${DatabaseName}_fn
          APPLICATION_USER_SECRET_ARN: !Ref DatabaseSecret
  Migration:
    Type: AWS::CloudFormation::CustomResource
    Properties:
      ServiceToken: !GetAtt Migrate.Arn
      # Ends the wait if the function cannot even reply; the default is an hour.
      ServiceTimeout: 960
      Release: !Ref Release

  Verify:
    Type: AWS::Serverless::Function
    Condition: HasMoney
    DependsOn: Migration
    Properties:
      FunctionName: !Sub ${AWS::StackName}-verify
      CodeUri: ../dist/verify/bootstrap.zip
      Role: !GetAtt Roles.Outputs.Verify
      Timeout: 29
      ReservedConcurrentExecutions: !If [ReservesVerify, !Ref VerifyConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          DATABASE_CONNECTIONS: "1"
          SECRETS_ARN: !Ref PaymentSecret
          MEMBER_JWT_ISSUER: !Ref MemberJwtIssuer
          MEMBER_JWT_AUDIENCE: !Ref MemberJwtAudience
          MEMBER_JWKS_URL: !Ref MemberJwksUrl

  Admin:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      FunctionName: !Sub ${AWS::StackName}-admin
      CodeUri: ../dist/admin/bootstrap.zip
      Role: !GetAtt Roles.Outputs.Admin
      Timeout: 29
      # A preview holds a source's whole listing.
      MemorySize: 1024
      ReservedConcurrentExecutions: !If [ReservesAdmin, !Ref AdminConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          SECRETS_ARN: !Sub ${PaymentSecret},${SourceSecret}
          EVENT_BUS_NAME: !Ref Bus
          SOURCES_DIR: !Ref SourcesDir
          SOURCE_SECRET_ARN: !If [HasSourcesDir, !Ref SourceSecret, !Ref AWS::NoValue]
          ADMIN_JWT_ISSUER: !GetAtt SignIn.Outputs.Issuer
          ADMIN_JWKS_URL: !Sub ${SignIn.Outputs.Issuer}/.well-known/jwks.json
          ADMIN_JWT_AUDIENCE: !Join
            - ","
            - - !GetAtt SignIn.Outputs.ConsoleClientId
              - !GetAtt SignIn.Outputs.SpendClientId
              - !GetAtt SignIn.Outputs.GrantClientId
              - !GetAtt SignIn.Outputs.PaymentsClientId
              - !GetAtt SignIn.Outputs.MembersClientId
              - !GetAtt SignIn.Outputs.ReadClientId
          CONSOLE_CLIENT_ID: !GetAtt SignIn.Outputs.ConsoleClientId
          CONSOLE_AUTHORIZE_URL: !Sub ${SignIn.Outputs.Origin}/oauth2/authorize
          CONSOLE_TOKEN_URL: !Sub ${SignIn.Outputs.Origin}/oauth2/token
          CONSOLE_LOGOUT_URL: !Sub ${SignIn.Outputs.Origin}/logout
          CONSOLE_URL: !If
            - HasAdminOrigin
            - !Ref AdminOrigin
            - !If [HasAdminDomain, !Sub "https://${AdminDomain}", !GetAtt AdminApi.ApiEndpoint]
          CONSOLE_HIDE: !Ref ConsoleHide
          SUPPORT_DAILY_CANS: !Ref SupportDailyCans

  # A schedule's or a rule's dead-letter queue takes what could not be delivered. A function's
  # failure destination takes what was delivered and failed three times.

  BonusWorker:
    Type: AWS::Serverless::Function
    Condition: HasMoney
    DependsOn: Migration
    Properties:
      FunctionName: !Sub ${AWS::StackName}-bonus-worker
      CodeUri: ../dist/bonus-worker/bootstrap.zip
      Role: !GetAtt Roles.Outputs.BonusWorker
      # Under the 300 seconds of a job's lease.
      Timeout: 240
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 900
        DestinationConfig:
          OnFailure: { Type: SQS, Destination: !GetAtt DeadLetters.Arn }
      Events:
        Retries:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-bonus-worker
            ScheduleExpression: rate(5 minutes)
            Input: "{}"
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }

  Collector:
    Type: AWS::Serverless::Function
    Condition: HasCollection
    DependsOn: Migration
    Properties:
      FunctionName: !Sub ${AWS::StackName}-collector
      CodeUri: ../dist/collector/bootstrap.zip
      Role: !GetAtt Roles.Outputs.Collector
      # It renews a run's lease as it works, so the lease does not bound this.
      Timeout: 900
      MemorySize: 1024
      Environment:
        Variables:
          SECRETS_ARN: !Ref SourceSecret
          EVENT_BUS_NAME: !Ref Bus
          SOURCES_DIR: !Ref SourcesDir
          SOURCE_SECRET_ARN: !If [HasSourcesDir, !Ref SourceSecret, !Ref AWS::NoValue]
          EXPORT_DIR: !Ref ExportDir
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 3600
        DestinationConfig:
          OnFailure: { Type: SQS, Destination: !GetAtt DeadLetters.Arn }
      Events:
        Ships:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-ships
            State: !If [CollectsShips, ENABLED, DISABLED]
            ScheduleExpression: !Ref CollectionSchedule
            ScheduleExpressionTimezone: !Ref TimeZone
            Input: '{"jobName": "ShipDetailUpdateJob"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }

  Sweeper:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sweeper
      CodeUri: ../dist/sweeper/bootstrap.zip
      Role: !GetAtt Roles.Outputs.Sweeper
      # Under the 300 seconds of a job's lease.
      Timeout: 240
      Environment:
        Variables:
          SECRETS_ARN: !Ref PaymentSecret
          EVENT_BUS_NAME: !Ref Bus
          SOURCES_DIR: !Ref SourcesDir
          EXPORT_DIR: !Ref ExportDir
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 900
        DestinationConfig:
          OnFailure: { Type: SQS, Destination: !GetAtt DeadLetters.Arn }
      Events:
        Wake:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-wake
            ScheduleExpression: rate(1 minute)
            Input: '{"task": "wake"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Metrics:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-metrics
            ScheduleExpression: rate(1 minute)
            Input: '{"task": "metrics"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Providers:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-providers
            State: !If [HasMoney, ENABLED, DISABLED]
            ScheduleExpression: rate(5 minutes)
            Input: '{"task": "providers"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Bonus:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-bonus
            State: !If [HasMoney, ENABLED, DISABLED]
            ScheduleExpression: rate(15 minutes)
            Input: '{"task": "bonus"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Audit:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-audit
            State: !If [HasMoney, ENABLED, DISABLED]
            ScheduleExpression: rate(1 hour)
            Input: '{"task": "audit"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Wallets:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-wallets
            State: !If [HasMoney, ENABLED, DISABLED]
            ScheduleExpression: rate(5 minutes)
            Input: '{"task": "wallets"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Reports:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-reports
            State: !If [HasMoney, ENABLED, DISABLED]
            ScheduleExpression: rate(15 minutes)
            Input: '{"task": "reports"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Exports:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-exports
            State: !If [HasCollection, ENABLED, DISABLED]
            ScheduleExpression: rate(5 minutes)
            Input: '{"task": "exports"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
        Prune:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-prune
            ScheduleExpression: rate(1 hour)
            Input: '{"task": "prune"}'
            DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }

  Bus:
    Type: AWS::Events::EventBus
    Properties: { Name: !Ref AWS::StackName }
  RunRequested:
    Type: AWS::Events::Rule
    Condition: HasCollection
    Properties:
      EventBusName: !Ref Bus
      EventPattern: { source: [makegood], detail-type: [RunRequested, DoctorProbe] }
      Targets:
        - Id: collector
          Arn: !GetAtt Collector.Arn
          DeadLetterConfig: { Arn: !GetAtt DeadLetters.Arn }
  RunRequestedPermission:
    Type: AWS::Lambda::Permission
    Condition: HasCollection
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Collector
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RunRequested.Arn

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties: { MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true }
  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasCollection
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetters.Arn
            Condition:
              ArnEquals: { "aws:SourceArn": !GetAtt RunRequested.Arn }

  # The APIs have no authorizer, because the functions check tokens themselves. They are plain
  # resources: SAM's HttpApi would depend on admin, whose sign-in depends on the API's address.

  MemberApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasMoney
    Properties:
      Name: !Sub ${AWS::StackName}-members
      ProtocolType: HTTP
      CorsConfiguration: !If
        - HasMemberOrigins
        - AllowOrigins: !Split [",", !Join ["", !Split [" ", !Ref MemberOrigins]]]
          AllowMethods: [GET, POST]
          AllowHeaders: [authorization, content-type]
          MaxAge: 3600
        - !Ref AWS::NoValue
  MemberStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: HasMoney
    Properties:
      ApiId: !Ref MemberApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestBurst
      AccessLogSettings: !If
        - LogsAccess
        - { DestinationArn: !GetAtt AccessLog.Arn, Format: !FindInMap [Formats, AccessLog, Line] }
        - !Ref AWS::NoValue
  MemberIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasMoney
    Properties:
      ApiId: !Ref MemberApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Verify.Arn
      PayloadFormatVersion: "2.0"
  MemberPermission:
    Type: AWS::Lambda::Permission
    Condition: HasMoney
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Verify
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${MemberApi}/*
  # By method, so that OPTIONS is left to the gateway's CORS answer.
  MemberReads:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasMoney
    Properties:
      ApiId: !Ref MemberApi
      RouteKey: GET /{proxy+}
      Target: !Sub integrations/${MemberIntegration}
  MemberWrites:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasMoney
    Properties:
      ApiId: !Ref MemberApi
      RouteKey: POST /{proxy+}
      Target: !Sub integrations/${MemberIntegration}
  # Routes are throttled apart, so a rush of members does not turn providers away.
  Webhooks:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasMoney
    Properties:
      ApiId: !Ref MemberApi
      RouteKey: POST /webhooks/{provider}
      Target: !Sub integrations/${MemberIntegration}

  AdminApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-admin
      ProtocolType: HTTP
  AdminStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref AdminApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestBurst
      AccessLogSettings: !If
        - LogsAccess
        - { DestinationArn: !GetAtt AccessLog.Arn, Format: !FindInMap [Formats, AccessLog, Line] }
        - !Ref AWS::NoValue
  AdminIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref AdminApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Admin.Arn
      PayloadFormatVersion: "2.0"
  AdminPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Admin
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${AdminApi}/*
  AdminRoutes:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref AdminApi
      RouteKey: $default
      Target: !Sub integrations/${AdminIntegration}
  # Likewise, a rush of spends does not lock operators out.
  Spends:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref AdminApi
      RouteKey: POST /spends
      Target: !Sub integrations/${AdminIntegration}

  MemberName:
    Type: AWS::Serverless::Application
    Condition: HasMemberDomain
    Properties:
      Location: domain.yaml
      Parameters:
        Name: !Ref MemberDomain
        ApiId: !Ref MemberApi
        Stage: !Ref MemberStage
        CertificateArn: !Ref CertificateArn
        HostedZoneId: !Ref HostedZoneId
  AdminName:
    Type: AWS::Serverless::Application
    Condition: HasAdminDomain
    Properties:
      Location: domain.yaml
      Parameters:
        Name: !Ref AdminDomain
        ApiId: !Ref AdminApi
        Stage: !Ref AdminStage
        CertificateArn: !Ref CertificateArn
        HostedZoneId: !Ref HostedZoneId

  # Its username is that of releases 607d541 and d9b5737, which an upgrade locks. The functions use
  # DATABASE_USER with this password. Changing the name here would shut the old ones out too early.
  DatabaseSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: !Sub The database user of ${AWS::StackName}. The migrate function applies it.
      GenerateSecretString:
        SecretStringTemplate: !Sub '{"username": "${DatabaseName}_app"}'
        GenerateStringKey: password
        ExcludePunctuation: true
  # Filled in by hand. Changing SecretString here would overwrite that.
  PaymentSecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: !Sub The payment providers' settings for ${AWS::StackName}.
      SecretString: "{}"
  SourceSecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: !Sub The collection sources' settings for ${AWS::StackName}.
      SecretString: "{}"

  # `make deploy` fills the folder with RDS's certificate authorities for the region.
  Certificates:
    Type: AWS::Serverless::LayerVersion
    Properties:
      LayerName: !Sub ${AWS::StackName}-certificates
      ContentUri: ../dist/certificates
      RetentionPolicy: Delete

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogDays }
  AccessLog:
    Type: AWS::Logs::LogGroup
    Condition: LogsAccess
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogDays }
  # HTTP APIs have no metric for their throttle. A function's own 429 is one member's cap, and is left out.
  ThrottledRequests:
    Type: AWS::Logs::MetricFilter
    Condition: LogsAccess
    Properties:
      LogGroupName: !Ref AccessLog
      FilterPattern: '{ $.status = "429" && $.functionStatus != "429" }'
      MetricTransformations:
        - MetricNamespace: !Sub Makegood/${AWS::StackName}
          MetricName: ThrottledRequests
          MetricValue: "1"

  Roles:
    Type: AWS::Serverless::Application
    Properties:
      Location: roles.yaml
      Parameters:
        LogGroupArn: !GetAtt Logs.Arn
        BusArn: !GetAtt Bus.Arn
        DeadLetterQueueArn: !GetAtt DeadLetters.Arn
        DatabaseMasterSecretArn: !Ref DatabaseMasterSecretArn
        DatabaseSecretArn: !Ref DatabaseSecret
        PaymentSecretArn: !Ref PaymentSecret
        SourceSecretArn: !Ref SourceSecret
        SourcesPath: !Join ["", !Split ["s3://", !Ref SourcesDir]]
        ExportPath: !Join ["", !Split ["s3://", !Ref ExportDir]]
  SignIn:
    Type: AWS::Serverless::Application
    Properties:
      Location: sign-in.yaml
      Parameters:
        Name: !Ref AWS::StackName
        AdminOrigin: !If
          - HasAdminOrigin
          - !Ref AdminOrigin
          - !If [HasAdminDomain, !Sub "https://${AdminDomain}", !GetAtt AdminApi.ApiEndpoint]
  Monitoring:
    Type: AWS::Serverless::Application
    Properties:
      Location: monitoring.yaml
      Parameters:
        Name: !Ref AWS::StackName
        Namespace: !Sub Makegood/${AWS::StackName}
        LeaveOut: !Ref LeaveOut
        AlarmEmail: !Ref AlarmEmail
        WatermarkLagSeconds: !Ref WatermarkLagSeconds
        MemberApiId: !If [HasMoney, !Ref MemberApi, none]
        AdminApiId: !Ref AdminApi
        CollectorName: !If [HasCollection, !Ref Collector, none]
        # An RDS instance's address begins with its identifier.
        DatabaseIdentifier: !Select [0, !Split [., !Ref DatabaseHost]]
        DeadLetterQueueName: !GetAtt DeadLetters.QueueName

Outputs:
  MemberUrl:
    Condition: HasMoney
    Value: !If [HasMemberDomain, !Sub "https://${MemberDomain}", !GetAtt MemberApi.ApiEndpoint]
  AdminUrl:
    Value: !If
      - HasAdminOrigin
      - !Ref AdminOrigin
      - !If [HasAdminDomain, !Sub "https://${AdminDomain}", !GetAtt AdminApi.ApiEndpoint]
  MemberDomainTarget: { Condition: HasMemberDomain, Value: !GetAtt MemberName.Outputs.Target }
  AdminDomainTarget: { Condition: HasAdminDomain, Value: !GetAtt AdminName.Outputs.Target }
  SignInUrl: { Value: !Sub "${SignIn.Outputs.Origin}/oauth2" }
  UserPoolId: { Value: !GetAtt SignIn.Outputs.PoolId }
  ConsoleClientId: { Value: !GetAtt SignIn.Outputs.ConsoleClientId }
  SpendClientId: { Value: !GetAtt SignIn.Outputs.SpendClientId }
  GrantClientId: { Value: !GetAtt SignIn.Outputs.GrantClientId }
  PaymentsClientId: { Value: !GetAtt SignIn.Outputs.PaymentsClientId }
  MembersClientId: { Value: !GetAtt SignIn.Outputs.MembersClientId }
  ReadClientId: { Value: !GetAtt SignIn.Outputs.ReadClientId }
  PaymentSecretArn: { Value: !Ref PaymentSecret }
  SourceSecretArn: { Value: !Ref SourceSecret }
  DatabaseSecretArn: { Value: !Ref DatabaseSecret }
  AlarmTopicArn: { Value: !GetAtt Monitoring.Outputs.TopicArn }
  DeadLetterQueueUrl: { Value: !Ref DeadLetters }
  LogGroup: { Value: !Ref Logs }
  AccessLogGroup: { Condition: LogsAccess, Value: !Ref AccessLog }
  # Without it, the doctor invokes no function.
  AnswersDoctor: { Value: "true" }
