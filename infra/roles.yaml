AWSTemplateFormatVersion: "2010-09-09"
Description: Part of Makegood's application. A role for each function, with only what it calls.

Parameters:
  LogGroupArn: { Type: String }
  BusArn: { Type: String }
  DeadLetterQueueArn: { Type: String }
  DatabaseMasterSecretArn: { Type: String }
  DatabaseSecretArn: { Type: String }
  PaymentSecretArn: { Type: String }
  SourceSecretArn: { Type: String }
  # Each is like bucket/prefix, or blank.
  SourcesPath: { Type: String }
  ExportPath: { Type: String }

Conditions:
  HasSources: !Not [!Equals [!Ref SourcesPath, ""]]
  HasExport: !Not [!Equals [!Ref ExportPath, ""]]

Resources:
  Run:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !Ref LogGroupArn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref DatabaseSecretArn
          # Lambda itself needs these, on every resource, to join the VPC.
          - Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # Only calls from a function's own code carry this key.
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition:
              "Null": { lambda:SourceFunctionArn: "false" }
  ReadMasterSecret:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref DatabaseMasterSecretArn
  ReadPaymentSecret:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref PaymentSecretArn
  ReadSourceSecret:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref SourceSecretArn
  ReadSources:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasSources
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Join
              - ""
              - [!Sub "arn:${AWS::Partition}:s3:::", !Select [0, !Split [/, !Ref SourcesPath]]]
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${SourcesPath}/*
  WriteExports:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasExport
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${ExportPath}/*
  PublishEvents:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [events:PutEvents, events:DescribeEventBus]
            Resource: !Ref BusArn
  SendDeadLetters:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !Ref DeadLetterQueueArn

  VerifyRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [!Ref Run, !Ref ReadPaymentSecret]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns:
        - !Ref Run
        - !Ref ReadPaymentSecret
        - !Ref ReadSourceSecret
        - !Ref PublishEvents
        - !If [HasSources, !Ref ReadSources, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
  BonusWorkerRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [!Ref Run, !Ref SendDeadLetters]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
  CollectorRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns:
        - !Ref Run
        - !Ref ReadSourceSecret
        - !Ref PublishEvents
        - !Ref SendDeadLetters
        - !If [HasSources, !Ref ReadSources, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
  SweeperRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns:
        - !Ref Run
        - !Ref ReadPaymentSecret
        - !Ref PublishEvents
        - !Ref SendDeadLetters
        - !If [HasSources, !Ref ReadSources, !Ref AWS::NoValue]
        - !If [HasExport, !Ref WriteExports, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
  MigrateRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [!Ref Run, !Ref ReadMasterSecret]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }

Outputs:
  Verify: { Value: !GetAtt VerifyRole.Arn }
  Admin: { Value: !GetAtt AdminRole.Arn }
  BonusWorker: { Value: !GetAtt BonusWorkerRole.Arn }
  Collector: { Value: !GetAtt CollectorRole.Arn }
  Sweeper: { Value: !GetAtt SweeperRole.Arn }
  Migrate: { Value: !GetAtt MigrateRole.Arn }
