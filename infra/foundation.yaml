AWSTemplateFormatVersion: "2010-09-09"
Description: Makegood's optional foundation. A VPC with fixed outbound addresses, and RDS MySQL 8.4.

Parameters:
  NetworkCidr:
    Type: String
    Default: 10.42.0.0/16
    AllowedPattern: ^(\d{1,3}\.){3}\d{1,3}/(16|17|18|19|20|21)$
    Description: The VPC's addresses, /16 to /21.
  MultiAz:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Adds a standby database and a second NAT gateway in another zone.
  DatabaseClass:
    Type: String
    Default: db.t4g.small
    Description: The RDS instance class.
  DatabaseMaxGigabytes:
    Type: Number
    Default: 200
    MinValue: 30
    Description: Storage starts at 20 GB, and grows by itself up to this.
  BackupDays:
    Type: Number
    Default: 14
    MinValue: 1
    MaxValue: 35
    Description: How far back the database can be restored.
  MaintenanceWindow:
    Type: String
    Default: ""
    AllowedPattern: ^((mon|tue|wed|thu|fri|sat|sun):([01]\d|2[0-3]):[0-5]\d-(mon|tue|wed|thu|fri|sat|sun):([01]\d|2[0-3]):[0-5]\d)?$
    Description: When RDS may restart the database, in UTC, as mon:19:00-mon:19:30. Blank lets RDS choose.
  BackupWindow:
    Type: String
    Default: ""
    AllowedPattern: ^(([01]\d|2[0-3]):[0-5]\d-([01]\d|2[0-3]):[0-5]\d)?$
    Description: When RDS takes its daily backup, in UTC, as 18:00-18:30. The two windows must not overlap.
  DatabaseBesideNat:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Puts a new database in the NAT gateway's zone, so that only that zone's outage stops everything.

  DatabaseSnapshot:
    Type: String
    Default: ""
    Description: A snapshot to make the database from. Once set, it stays until the next restore.
  DatabaseIdentifier:
    Type: String
    Default: ""
    AllowedPattern: ^([a-z][a-z0-9]*(-[a-z0-9]+)*)?$
    Description: The instance's name, if not the stack's. A restore needs a new one.

  SecondAddress:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Allocates MultiAz's second address ahead of its use, for the providers' allow-lists.
  AllocationA:
    Type: String
    Default: ""
    AllowedPattern: ^(eipalloc-[0-9a-f]+)?$
    Description: An Elastic IP that you hold already, for the first zone.
  AllocationB:
    Type: String
    Default: ""
    AllowedPattern: ^(eipalloc-[0-9a-f]+)?$
    Description: The same for the second zone.

Conditions:
  IsMultiAz: !Equals [!Ref MultiAz, "true"]
  ChoosesZone: !And [!Equals [!Ref DatabaseBesideNat, "true"], !Not [!Condition IsMultiAz]]
  ChoosesMaintenance: !Not [!Equals [!Ref MaintenanceWindow, ""]]
  ChoosesBackups: !Not [!Equals [!Ref BackupWindow, ""]]
  IsRestored: !Not [!Equals [!Ref DatabaseSnapshot, ""]]
  IsRenamed: !Not [!Equals [!Ref DatabaseIdentifier, ""]]
  AllocatesA: !Equals [!Ref AllocationA, ""]
  ReusesB: !Not [!Equals [!Ref AllocationB, ""]]
  AllocatesB: !And
    - !Not [!Condition ReusesB]
    - !Or [!Condition IsMultiAz, !Equals [!Ref SecondAddress, "true"]]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: !Ref NetworkCidr
      EnableDnsSupport: true
      EnableDnsHostnames: true
      Tags: [{ Key: Name, Value: !Ref AWS::StackName }]

  # The public subnets hold nothing but the NAT gateways.

  InternetGateway:
    Type: AWS::EC2::InternetGateway
  InternetAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: { VpcId: !Ref Vpc, InternetGatewayId: !Ref InternetGateway }
  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Properties: { VpcId: !Ref Vpc }
  PublicRoute:
    Type: AWS::EC2::Route
    DependsOn: InternetAttachment
    Properties:
      RouteTableId: !Ref PublicRoutes
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref InternetGateway

  # The first zone.

  PublicSubnetA:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZone: !Select [0, !GetAZs ""]
      CidrBlock: !Select [0, !Cidr [!Ref NetworkCidr, 4, 8]]
  PublicSubnetRoutesA:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: { SubnetId: !Ref PublicSubnetA, RouteTableId: !Ref PublicRoutes }
  # Kept when the stack goes: providers have it on their allow-lists.
  AddressA:
    Type: AWS::EC2::EIP
    Condition: AllocatesA
    DependsOn: InternetAttachment
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties: { Domain: vpc }
  NatA:
    Type: AWS::EC2::NatGateway
    DependsOn: InternetAttachment
    Properties:
      SubnetId: !Ref PublicSubnetA
      AllocationId: !If [AllocatesA, !GetAtt AddressA.AllocationId, !Ref AllocationA]
  PrivateSubnetA:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZone: !Select [0, !GetAZs ""]
      CidrBlock: !Select [1, !Cidr [!Ref NetworkCidr, 4, 8]]
  PrivateRoutesA:
    Type: AWS::EC2::RouteTable
    Properties: { VpcId: !Ref Vpc }
  PrivateRouteA:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: !Ref PrivateRoutesA
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !Ref NatA
  PrivateSubnetRoutesA:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: { SubnetId: !Ref PrivateSubnetA, RouteTableId: !Ref PrivateRoutesA }

  # The second zone. Without MultiAz, it goes out through the first zone's NAT gateway.

  PublicSubnetB:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZone: !Select [1, !GetAZs ""]
      CidrBlock: !Select [2, !Cidr [!Ref NetworkCidr, 4, 8]]
  PublicSubnetRoutesB:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: { SubnetId: !Ref PublicSubnetB, RouteTableId: !Ref PublicRoutes }
  AddressB:
    Type: AWS::EC2::EIP
    Condition: AllocatesB
    DependsOn: InternetAttachment
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties: { Domain: vpc }
  NatB:
    Type: AWS::EC2::NatGateway
    Condition: IsMultiAz
    DependsOn: InternetAttachment
    Properties:
      SubnetId: !Ref PublicSubnetB
      AllocationId: !If [AllocatesB, !GetAtt AddressB.AllocationId, !Ref AllocationB]
  PrivateSubnetB:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZone: !Select [1, !GetAZs ""]
      CidrBlock: !Select [3, !Cidr [!Ref NetworkCidr, 4, 8]]
  PrivateRoutesB:
    Type: AWS::EC2::RouteTable
    Properties: { VpcId: !Ref Vpc }
  PrivateRouteB:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: !Ref PrivateRoutesB
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !If [IsMultiAz, !Ref NatB, !Ref NatA]
  PrivateSubnetRoutesB:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: { SubnetId: !Ref PrivateSubnetB, RouteTableId: !Ref PrivateRoutesB }

  # The database.

  FunctionSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Makegood functions. Nothing comes in.
      VpcId: !Ref Vpc
  DatabaseSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Makegood database. Only the functions come in.
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - IpProtocol: tcp
          FromPort: 3306
          ToPort: 3306
          SourceSecurityGroupId: !Ref FunctionSecurityGroup
  DatabaseSubnets:
    Type: AWS::RDS::DBSubnetGroup
    Properties:
      DBSubnetGroupDescription: Makegood private subnets
      SubnetIds: [!Ref PrivateSubnetA, !Ref PrivateSubnetB]
  DatabaseParameters:
    Type: AWS::RDS::DBParameterGroup
    Properties:
      Description: Makegood
      Family: mysql8.4
      Parameters:
        require_secure_transport: "1"
  Database:
    Type: AWS::RDS::DBInstance
    # Last of all, so that no other resource's failure rolls back a database that cannot be deleted.
    DependsOn:
      - PublicRoute
      - PublicSubnetRoutesA
      - PublicSubnetRoutesB
      - PrivateRouteA
      - PrivateRouteB
      - PrivateSubnetRoutesA
      - PrivateSubnetRoutesB
    DeletionPolicy: Snapshot
    # After a restore, the old instance serves until the application has moved.
    UpdateReplacePolicy: Retain
    # The linter knows only full versions. Given a major one, RDS picks a minor that it still offers.
    Metadata:
      cfn-lint: { config: { ignore_checks: [E3691] } }
    Properties:
      # With a name of its own, a change that would put an empty database in its place is refused.
      DBInstanceIdentifier: !If [IsRenamed, !Ref DatabaseIdentifier, !Ref AWS::StackName]
      DBSnapshotIdentifier: !If [IsRestored, !Ref DatabaseSnapshot, !Ref AWS::NoValue]
      # A snapshot brings its own of these five.
      EngineVersion: !If [IsRestored, !Ref AWS::NoValue, "8.4"]
      DBName: !If [IsRestored, !Ref AWS::NoValue, makegood]
      MasterUsername: !If [IsRestored, !Ref AWS::NoValue, master]
      AllocatedStorage: !If [IsRestored, !Ref AWS::NoValue, "20"]
      StorageEncrypted: !If [IsRestored, !Ref AWS::NoValue, true]
      Engine: mysql
      DBInstanceClass: !Ref DatabaseClass
      MultiAZ: !If [IsMultiAz, true, false]
      AvailabilityZone: !If [ChoosesZone, !GetAtt PublicSubnetA.AvailabilityZone, !Ref AWS::NoValue]
      PreferredMaintenanceWindow: !If [ChoosesMaintenance, !Ref MaintenanceWindow, !Ref AWS::NoValue]
      PreferredBackupWindow: !If [ChoosesBackups, !Ref BackupWindow, !Ref AWS::NoValue]
      ManageMasterUserPassword: true
      DBParameterGroupName: !Ref DatabaseParameters
      DBSubnetGroupName: !Ref DatabaseSubnets
      VPCSecurityGroups: [!Ref DatabaseSecurityGroup]
      PubliclyAccessible: false
      CACertificateIdentifier: rds-ca-rsa2048-g1
      StorageType: gp3
      MaxAllocatedStorage: !Ref DatabaseMaxGigabytes
      BackupRetentionPeriod: !Ref BackupDays
      CopyTagsToSnapshot: true
      DeleteAutomatedBackups: false
      DeletionProtection: true

# `make deploy` passes each output to the application's parameter of the same name.
Outputs:
  SubnetIds:
    Value: !Sub ${PrivateSubnetA},${PrivateSubnetB}
  SecurityGroupIds:
    Value: !Ref FunctionSecurityGroup
  DatabaseHost:
    Value: !GetAtt Database.Endpoint.Address
  DatabaseMasterSecretArn:
    Value: !GetAtt Database.MasterUserSecret.SecretArn
  OutboundAddresses:
    Description: For the providers' allow-lists. `make deploy` looks up one that is shown as an allocation.
    Value: !Join
      - ","
      - - !If [AllocatesA, !Ref AddressA, !Ref AllocationA]
        - !If [AllocatesB, !Ref AddressB, !If [ReusesB, !Ref AllocationB, !Ref AWS::NoValue]]
  OutboundAllocations:
    Description: AllocationA and AllocationB, for a stack that is to take this one's place.
    Value: !Join
      - ","
      - - !If [AllocatesA, !GetAtt AddressA.AllocationId, !Ref AllocationA]
        - !If [AllocatesB, !GetAtt AddressB.AllocationId, !If [ReusesB, !Ref AllocationB, !Ref AWS::NoValue]]
