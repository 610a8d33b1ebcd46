#!/bin/bash
#SBATCH --time=0:01:00

farm work
