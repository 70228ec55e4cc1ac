AWSTemplateFormatVersion: "2010-09-09"
Description: Part of Makegood's application. Who may call the admin API.

Parameters:
  Name:
    Type: String
  AdminOrigin:
    Type: String

Resources:
  Pool:
    Type: AWS::Cognito::UserPool
    # Even when the first deployment fails, whose rollback the protection would otherwise stop.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      UserPoolName: !Ref Name
      DeletionProtection: ACTIVE
      UserPoolTier: LITE
      AdminCreateUserConfig: { AllowAdminCreateUserOnly: true }
      UsernameConfiguration: { CaseSensitive: false }
      # An operator can give cans away, so neither a password nor a mailbox is enough.
      MfaConfiguration: "ON"
      EnabledMfas: [SOFTWARE_TOKEN_MFA]
      AccountRecoverySetting:
        RecoveryMechanisms: [{ Name: admin_only, Priority: 1 }]
      Policies:
        PasswordPolicy: { MinimumLength: 14, TemporaryPasswordValidityDays: 7 }

  Domain:
    Type: AWS::Cognito::UserPoolDomain
    Properties:
      UserPoolId: !Ref Pool
      # The stack's UUID, because the prefix must be unique in the region.
      Domain: !Sub
        - makegood-${Id}
        - Id: !Select [2, !Split [/, !Ref AWS::StackId]]

  Viewers:
    Type: AWS::Cognito::UserPoolGroup
    Properties: { UserPoolId: !Ref Pool, GroupName: viewer, Description: Reads }
  Operators:
    Type: AWS::Cognito::UserPoolGroup
    Properties: { UserPoolId: !Ref Pool, GroupName: operator, Description: Reads and changes }
  Marketing:
    Type: AWS::Cognito::UserPoolGroup
    Properties: { UserPoolId: !Ref Pool, GroupName: marketing, Description: Changes promotions }
  Support:
    Type: AWS::Cognito::UserPoolGroup
    Properties: { UserPoolId: !Ref Pool, GroupName: support, Description: Acts on members }
  Finance:
    Type: AWS::Cognito::UserPoolGroup
    Properties: { UserPoolId: !Ref Pool, GroupName: finance, Description: Reads reports and reconciles }

  # Public, with PKCE. The console and `makegood login` both use it.
  ConsoleClient:
    Type: AWS::Cognito::UserPoolClient
    Properties:
      UserPoolId: !Ref Pool
      ClientName: console
      GenerateSecret: false
      SupportedIdentityProviders: [COGNITO]
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      PreventUserExistenceErrors: ENABLED
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [code]
      AllowedOAuthScopes: [openid]
      CallbackURLs:
        - !Sub ${AdminOrigin}/console/callback
        - http://localhost:8976/callback
      LogoutURLs:
        - !Sub ${AdminOrigin}/console/signed-out

  Scopes:
    Type: AWS::Cognito::UserPoolResourceServer
    Properties:
      UserPoolId: !Ref Pool
      Identifier: makegood
      Name: makegood
      Scopes:
        - { ScopeName: spend, ScopeDescription: Spend a member's cans }
        - { ScopeName: grant, ScopeDescription: Give a member cans }
        - { ScopeName: payments, ScopeDescription: Report payments and their refunds }
        - { ScopeName: members, ScopeDescription: "Limit, merge and close members" }
        - { ScopeName: read, ScopeDescription: "Read events, wallets and reports" }

  # A client for each scope, so that the secret that spends cans cannot make them.
  SpendClient:
    Type: AWS::Cognito::UserPoolClient
    DependsOn: Scopes
    Properties:
      UserPoolId: !Ref Pool
      ClientName: spend
      GenerateSecret: true
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [client_credentials]
      AllowedOAuthScopes: [makegood/spend]
  GrantClient:
    Type: AWS::Cognito::UserPoolClient
    DependsOn: Scopes
    Properties:
      UserPoolId: !Ref Pool
      ClientName: grant
      GenerateSecret: true
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [client_credentials]
      AllowedOAuthScopes: [makegood/grant]
  PaymentsClient:
    Type: AWS::Cognito::UserPoolClient
    DependsOn: Scopes
    Properties:
      UserPoolId: !Ref Pool
      ClientName: payments
      GenerateSecret: true
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [client_credentials]
      AllowedOAuthScopes: [makegood/payments]
  MembersClient:
    Type: AWS::Cognito::UserPoolClient
    DependsOn: Scopes
    Properties:
      UserPoolId: !Ref Pool
      ClientName: members
      GenerateSecret: true
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [client_credentials]
      AllowedOAuthScopes: [makegood/members]
  ReadClient:
    Type: AWS::Cognito::UserPoolClient
    DependsOn: Scopes
    Properties:
      UserPoolId: !Ref Pool
      ClientName: read
      GenerateSecret: true
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [client_credentials]
      AllowedOAuthScopes: [makegood/read]

Outputs:
  PoolId:
    Value: !Ref Pool
  Issuer:
    Value: !GetAtt Pool.ProviderURL
  Origin:
    Value: !Sub https://${Domain}.auth.${AWS::Region}.amazoncognito.com
  ConsoleClientId:
    Value: !Ref ConsoleClient
  SpendClientId:
    Value: !Ref SpendClient
  GrantClientId:
    Value: !Ref GrantClient
  PaymentsClientId:
    Value: !Ref PaymentsClient
  MembersClientId:
    Value: !Ref MembersClient
  ReadClientId:
    Value: !Ref ReadClient
