-- The tables that release 2.0.0 made. This never changes.
CREATE TABLE kv_format (format integer NOT NULL);
INSERT INTO kv_format VALUES (2);
CREATE TABLE kv_namespaces (name text COLLATE "C" PRIMARY KEY, version bigint NOT NULL);
CREATE TABLE kv_items (
  namespace text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  version bigint NOT NULL,
  created_at bigint NOT NULL,
  updated_at bigint NOT NULL,
  expires_at bigint,
  content_type text NOT NULL,
  metadata text NOT NULL,
  value bytea NOT NULL,
  PRIMARY KEY (namespace, key)
);
CREATE INDEX kv_items_by_expiry ON kv_items (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX kv_items_marked ON kv_items (namespace, key) WHERE position('"base"' IN metadata) > 0;
