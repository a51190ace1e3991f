// The package's types include these, so they stand apart from better-sqlite3's, which users do not have.

/** The text for each `:name` of a query. */
export type SqlParameters = Readonly<Record<string, string>>

/** An integer is a bigint only where a number could not hold it. */
export type SqlValue = string | number | bigint | Buffer | null
export type SqlRow = Record<string, SqlValue>
