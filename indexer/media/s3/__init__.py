"""Objects in S3 buckets. Importing anything here loads boto3, so it waits until a bucket is named."""
