import { DAY, HOUR } from '../../base/time.js'

/** A way to group times, in UTC. Periods are numbered so that each is one more than the one before. */
export interface Period {
  numberOf(time: number): number
  nameOf(number: number): string
  /** Set where the periods come round again: how many there are. */
  cycle?: number
}

const WEEKDAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun']

const PERIODS = {
  year: {
    numberOf: (time) => new Date(time).getUTCFullYear(),
    nameOf: (year) => padded(year, 4),
  },
  month: {
    numberOf(time) {
      const date = new Date(time)
      return date.getUTCFullYear() * 12 + date.getUTCMonth()
    },
    nameOf: (month) => `${padded(Math.floor(month / 12), 4)}-${padded(modulo(month, 12) + 1, 2)}`,
  },
  day: {
    numberOf: (time) => Math.floor(time / DAY),
    nameOf: (day) => new Date(day * DAY).toISOString().split('T')[0],
  },
  weekday: {
    // Day 0 was a Thursday.
    numberOf: (time) => modulo(Math.floor(time / DAY) + 3, 7),
    nameOf: (weekday) => WEEKDAYS[weekday],
    cycle: 7,
  },
  hour: {
    numberOf: (time) => modulo(Math.floor(time / HOUR), 24),
    nameOf: (hour) => padded(hour, 2),
    cycle: 24,
  },
} satisfies Record<string, Period>

export function periodNamed(name: string): Period | undefined {
  return Object.hasOwn(PERIODS, name) ? PERIODS[name as keyof typeof PERIODS] : undefined
}

/** One stray date must not bring a century of empty rows with it. */
const LONGEST_FILLED = 12

/** The periods in order, with the empty ones of a cycle, or of a short run between two others. */
export function withEmptyPeriods({ cycle }: Period, numbers: readonly number[]): number[] {
  if (cycle && numbers.length > 0) return range(0, cycle)
  return numbers.flatMap((number, index) => {
    const next = numbers.at(index + 1) ?? number + 1
    return next - number - 1 <= LONGEST_FILLED ? range(number, next) : [number]
  })
}

function range(from: number, to: number): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index)
}

/** Unlike `%`, it is not negative for times before 1970. */
function modulo(number: number, divisor: number): number {
  return ((number % divisor) + divisor) % divisor
}

function padded(number: number, digits: number): string {
  return (number < 0 ? '-' : '') + String(Math.abs(number)).padStart(digits, '0')
}
