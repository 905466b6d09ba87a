"""From bytes to rows, trees and vectors. Nothing here knows of tasks."""
