-- Earlier releases derived the cause from the message. This stores the same result, once.
UPDATE batch_failed_record SET cause = CASE
    WHEN error_message LIKE 'HTTP ___:%' THEN CONCAT('HTTP_', SUBSTRING(error_message, 6, 3))
    WHEN error_message LIKE 'the reply left this key out%' THEN 'LEFT_OUT'
    WHEN error_message LIKE 'the source no longer lists%' THEN 'LEFT_OUT'
    WHEN error_message LIKE 'no reply in time%' THEN 'NO_REPLY'
    WHEN error_message LIKE 'the connection failed%' THEN 'NO_REPLY'
    WHEN error_message LIKE 'the source reports an error%' THEN 'SOURCE_ERROR'
    WHEN error_message LIKE 'the source gave two different records%' THEN 'TWO_RECORDS'
    WHEN error_message LIKE 'the source listed %' THEN 'BAD_KEY'
    WHEN error_message LIKE 'the record %' THEN 'BAD_RECORD'
    WHEN error_message LIKE 'the version %' THEN 'BAD_RECORD'
    ELSE 'BAD_REPLY' END
WHERE cause = 'BAD_REPLY';
