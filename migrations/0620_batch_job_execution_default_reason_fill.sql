UPDATE batch_job_execution SET default_reason_keys = REGEXP_SUBSTR(reason, '[0-9]+')
WHERE executor IN ('AUTO_RETRY', 'MANUAL_RETRY')
  AND reason REGEXP '^실패 건 (자동|수동) 재수집 [(][0-9]{1,9}건[)]$'
