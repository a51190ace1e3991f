import type { Command } from 'commander'
import { once, repeated, wholeNumber } from './values.js'

export function filterOptions(command: Command): Command {
  return command
    .option(
      '--where <test>',
      "'PATH OP VALUE' with = != < <= > >= or ~ (contains), or a bare PATH; repeatable",
      repeated,
    )
    .option('--grep <text>', 'one of its strings contains this text; repeatable', repeated)
    .option('--since <when>', 'made at or after this date (UTC) or age, like 2024-01-31, 30d or 6mo', once)
    .option('--until <when>', 'made before this date or age', once)
}

export function pagingOptions(command: Command): Command {
  return command
    .option('--limit <n>', 'at most this many; 0 for all', wholeNumber)
    .option('--after <key>', 'start past this key')
    .option('--reverse', 'last key first')
}
